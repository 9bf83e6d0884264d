# Each package's version, and the `wheels` section of release.yaml that it is built with.
# One that gives no test command is tested as its own [tool.cibuildwheel] says.
markupsafe==3.0.4: &pytest
  test_requires: [pytest]
  test_command: pytest -q {project}/tests
msgpack==1.2.4:
  <<: *pytest
  test_command: pytest -q {project}/test
ujson==6.1.0: *pytest
kiwisolver==1.5.1: {}
pyyaml==6.0.5:
  libraries: [yaml]
  test_requires: [pytest]
  test_sources: [tests]
  test_command: pytest -q tests
contourpy==1.4.0: {}
zstandard==0.26.0:
  <<: *pytest
  test_sources: [tests]
  test_command: pytest -q tests
simplejson==4.3.0:
  test_command: python -m simplejson.tests._cibw_runner {project}
wrapt==2.5.2:
  <<: *pytest
  test_command: pytest -q {project}/tests/core
regex==2026.12.23:
  test_command: python -m unittest regex.tests.test_regex
bitarray==3.13.0:
  test_command: python -c "import bitarray, sys; sys.exit(not bitarray.test().wasSuccessful())"
lz4==4.4.5:
  test_requires: [pytest, psutil]
  test_command: >-
    pytest -q -o addopts= {project}/tests/frame/test_frame_[3469].py
    {project}/tests/block/test_block_3.py
xxhash==4.1.0:
  <<: *pytest
  test_sources: [tests]
  test_command: pytest -q tests --ignore-glob='*benchmark*' --ignore-glob='*pyright*'
mmh3==5.3.2: # Its other tests need a file that the sdist lacks, as do ciso8601's.
  <<: *pytest
  test_command: pytest -q {project}/tests/test_invalid_inputs.py
crc32c==2.9.post0:
  <<: *pytest
  test_command: pytest -q {project}/test
brotli==1.2.1:
  <<: *pytest
  test_command: pytest -q {project}/python/tests/decompress_test.py
ciso8601==2.4.1:
  test_sources: [tests]
  test_command: python -m unittest tests.test_timezone
cftime==1.6.7:
  <<: *pytest
  test_command: pytest -q -o addopts= {project}/test/test_cftime.py -k TestDate2index
pybase64==1.5.4:
  ignore_cibuildwheel: [build-frontend, repair-wheel-command]
  test_command: python -m pytest -q tests/test_main.py tests/test_pybase64.py -k "main or test_rnd"
levenshtein==0.28.0: {}
rapidfuzz==4.0.1:
  <<: *pytest
  test_command: pytest -q {project}/tests/test_fuzz.py

# These are built for Linux alone. `debian_sources` are unpacked in the folder $SOURCES.
cffi==2.1.1:
  targets: &linux [linux-x86_64, linux-aarch64]
  libraries: [libffi]
  test_requires: [pytest]
  test_command: pytest -q {project}/src/c/test_c.py
pillow==13.0.0:
  targets: *linux
  glibc: "2.28"
  before_all: ""
  libraries: [freetype, lcms2, libjpeg-turbo, libtiff, libwebp-base, openjpeg, zlib]
  config_settings:
    platform-guessing: disable
    freetype: enable
    jpeg2000: enable
    lcms: enable
    tiff: enable
    webp: enable
  test_command: >-
    cd {project} && python selftest.py && pytest -q Tests/test_file_jpeg.py Tests/test_file_webp.py
    Tests/test_imagefont.py Tests/test_image_resample.py
pycryptodome==4.8.1:
  targets: *linux
  test_requires: [pytest]
  test_command: >-
    pytest -q --pyargs Crypto.SelfTest.Cipher.test_GCM Crypto.SelfTest.Hash.test_SHAKE
    Crypto.SelfTest.PublicKey.test_RSA Crypto.SelfTest.PublicKey.test_ECC_Ed25519 -k "not Threads"
pykdtree==1.4.3:
  targets: *linux
  test_requires: [pytest]
  test_command: pytest -q --pyargs pykdtree.test_tree
lxml==6.2.1:
  targets: *linux
  debian_sources: [libxml2, libxslt]
  libraries: [zlib]
  environment: {STATIC_DEPS: "false"} # It would download them.
  before_all: >-
    for name in libxml2 libxslt; do (mkdir $name && cd $name &&
    $SOURCES/$name-*/configure --host=$LCE_BUILD_TRIPLE --prefix=$LCE_BUILD_PREFIX
    --disable-shared --disable-maintainer-mode --without-python --without-lzma --without-crypto &&
    make -j2 install) || exit; done
  test_command: >-
    cd {project}/src/lxml && python -m unittest tests.test_xslt tests.test_xpathevaluator
    tests.test_xmlschema tests.test_objectify
numpy==2.4.6:
  targets: *linux
  libraries: [openblas]
  before_build: ""
  before_test: ""
  config_settings: {setup-args: [-Dallow-noblas=false]}
  test_requires: [pytest, hypothesis]
  test_command: >-
    pytest -q -m "not slow" --pyargs numpy._core.tests.test_longdouble
    numpy._core.tests.test_umath_accuracy numpy._core.tests.test_einsum
    numpy.fft numpy.linalg.tests.test_regression
