"""Segment a synthetic photograph by its histogram and by colour, and write segments.png."""

import matplotlib.pyplot as plt
import numpy as np

import iurs

(image,), _ = iurs.datasets.hands(1, random_state=0)
grey = image.mean(axis=2).round().astype(np.uint8)

# A histogram is 256 weighted rows, however large the image is.
levels, counts = np.arange(256)[:, None], np.bincount(grey.ravel(), minlength=256)
by_grey = iurs.GaussianMixture(2, random_state=0).fit(levels, sample_weight=counts)
grey_labels = by_grey.predict(levels)[grey]

# The pixels are read as they are, without a copy in floating point.
pixels = image.reshape(-1, 3)
by_colour = iurs.GaussianMixture(2, random_state=0).fit(pixels)
colour_labels = by_colour.predict(pixels).reshape(grey.shape)

figure, axes = plt.subplots(1, 4, figsize=(14, 3.6), layout="constrained")
iurs.plot.mixture_histogram(by_grey, levels, sample_weight=counts, ax=axes[1])
axes[1].set_xlabel("grey level")
pictures = {
    "image": image,
    "by grey level": by_grey.means_[grey_labels].repeat(3, axis=2),
    "by colour": by_colour.means_[colour_labels],
}
for ax, (title, picture) in zip(axes[[0, 2, 3]], pictures.items()):
    ax.imshow(picture.round().astype(np.uint8))
    ax.set_title(title)
    ax.set_axis_off()
figure.savefig("segments.png")
print("mean grey levels:", by_grey.means_.ravel().round(1))
print("mean colours:", by_colour.means_.round().tolist())
