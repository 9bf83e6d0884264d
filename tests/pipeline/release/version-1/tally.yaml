version: 1

project:
  name: tally
  version_file: VERSION

publish:
  assets:
    - tally-{version}.tar.gz
