"""Converts every Larq Zoo architecture, and holds the results to Keras and to upstream."""

ARCHITECTURES = (
    "QuickNet",
    "QuickNetSmall",
    "QuickNetLarge",
    "XNORNet",
    "BinaryAlexNet",
    "BiRealNet",
    "BinaryResNetE18",
    "RealToBinaryNet",
    "MeliusNet22",
    "BinaryDenseNet28",
    "BinaryDenseNet37",
    "BinaryDenseNet37Dilated",
    "BinaryDenseNet45",
    "DoReFaNet",
)
