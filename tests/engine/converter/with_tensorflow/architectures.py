"""Small Larq versions of the kinds of network that people deploy."""

import tensorflow as tf
from keras_models import BINARY, layers, randomized
from larq.layers import QuantConv2D, QuantDense


def binary_conv(x, filters, size=3, **options):
    x = QuantConv2D(filters, size, padding="same", pad_values=1.0, **BINARY, **options)(x)
    return layers.BatchNormalization()(x)


def stem(x, filters, **options):
    return layers.BatchNormalization()(layers.Conv2D(filters, 3, padding="same", **options)(x))


def unet():
    image = layers.Input((32, 32, 3), name="image")
    top = stem(image, 32)
    middle = binary_conv(layers.MaxPool2D()(top), 64)
    x = binary_conv(layers.MaxPool2D()(middle), 64)
    x = layers.BatchNormalization()(layers.Conv2DTranspose(32, 2, 2)(x))
    x = binary_conv(layers.Concatenate()([x, middle]), 32)
    x = layers.UpSampling2D(interpolation="bilinear")(x)
    x = binary_conv(layers.Concatenate()([x, top]), 32)
    return image, layers.Conv2D(3, 1, activation="softmax", name="mask")(x)


def yolo():
    """For each cell of two grids: a box, and the scores of three classes."""
    image = layers.Input((64, 64, 3), name="image")
    x = layers.LeakyReLU(0.1)(stem(image, 32, strides=2))
    fine = binary_conv(layers.MaxPool2D()(layers.BatchNormalization()(x)), 64, strides=2)
    fine = fine + binary_conv(fine, 64)
    coarse = binary_conv(fine, 64, strides=2)
    fine = binary_conv(layers.Concatenate()([layers.UpSampling2D()(coarse), fine]), 64)
    rows = []
    for features in (fine, coarse):
        cells = features.shape[1]
        raw = layers.Conv2D(7, 1)(layers.Activation("swish")(features))
        centre, size, scores = tf.split(raw / 4, [2, 2, 3], axis=-1)
        grid = tf.cast(tf.stack(tf.meshgrid(range(cells), range(cells)), -1), tf.float32)
        centre, size = (tf.sigmoid(centre) + grid) / cells, tf.exp(size / 2) / cells
        decoded = tf.concat([centre - size, centre + size, tf.sigmoid(scores)], -1)
        rows.append(layers.Reshape((-1, 7))(decoded))
    return image, layers.Concatenate(1, name="boxes")(rows)


def yolo_with_suppression():
    def best(rows):
        boxes, scores = rows[0, :, :4], rows[0, :, 4:]
        kept, _ = tf.raw_ops.NonMaxSuppressionV4(
            boxes=boxes,
            scores=tf.reduce_max(scores, -1),
            max_output_size=10,
            iou_threshold=0.3,
            score_threshold=0.1,
            pad_to_max_output_size=True,
        )
        classes = tf.cast(tf.argmax(scores, -1), tf.float32)
        return tf.gather(tf.concat([boxes, classes[:, None]], -1), kept)[None]

    image, rows = yolo()
    return image, layers.Lambda(best, name="detections")(rows)


def binary_mlp(x, hidden):
    y = layers.BatchNormalization()(QuantDense(hidden, **BINARY)(x))
    return layers.BatchNormalization()(QuantDense(x.shape[-1], **BINARY)(y))


def mixer():
    image = layers.Input((32, 32, 3), name="image")
    x = layers.Reshape((64, 48))(layers.Conv2D(48, 4, 4)(image))
    for _ in range(2):
        tokens = layers.Permute((2, 1))(layers.LayerNormalization()(x))
        x = x + layers.Permute((2, 1))(binary_mlp(tokens, 32))
        x = x + binary_mlp(layers.LayerNormalization()(x), 96)
    x = layers.GlobalAveragePooling1D()(layers.LayerNormalization()(x))
    return image, layers.Dense(10, name="scores")(x)


def transformer():
    tokens = layers.Input((12,), dtype="int32", name="tokens")
    x = layers.Embedding(50, 64)(tokens) + tf.sin(tf.reshape(tf.range(12 * 64.0), (12, 64)))
    y = layers.LayerNormalization()(x) / 4
    x = x + layers.MultiHeadAttention(4, 16)(y, y) / 8
    y = QuantDense(128, **BINARY)(layers.LayerNormalization()(x))
    x = x + layers.Dense(64)(layers.Activation("gelu")(layers.BatchNormalization()(y))) / 4
    x = x + binary_mlp(layers.LayerNormalization()(x), 128)
    return tokens, layers.Dense(5, name="scores")(layers.LayerNormalization()(x)[:, 0])


def super_resolution(size=24):
    image = layers.Input((size, size, 3), name="image")
    x = stem(image, 32)
    for _ in range(2):
        x = x + layers.PReLU(shared_axes=(1, 2))(binary_conv(x, 32))
    detail = tf.nn.depth_to_space(layers.Conv2D(12, 3, padding="same")(x), 2)
    enlarged = layers.UpSampling2D(interpolation="bilinear")(image)
    return image, layers.Add(name="enlarged")([detail / 16, enlarged])


def uint8_input():
    image = layers.Input((16, 16, 3), dtype="uint8", name="image")
    x = stem(layers.Rescaling(1 / 127.5, -1)(image), 32)
    x = layers.GlobalAveragePooling2D()(x + binary_conv(x, 32))
    return image, layers.Dense(10, name="scores")(x)


ARCHITECTURES = {
    build.__name__: build
    for build in (
        *(unet, yolo, yolo_with_suppression, mixer, transformer, super_resolution, uint8_input),
    )
}


def build(name, *arguments):
    return randomized(tf.keras.Model(*ARCHITECTURES[name](*arguments), name="model"))
