"""From 50 masks of synthetic finger bones to landmarks, a shape model and its modes."""

import matplotlib.pyplot as plt

import iurs

masks, _ = iurs.datasets.bones(50, random_state=0)
shapes = iurs.place_landmarks(masks, 40)
pdm = iurs.PointDistributionModel(0.98).fit(shapes)

shares = pdm.explained_variance_ratio_
print("mode  variance   share  running sum")
for mode, row in enumerate(zip(pdm.explained_variance_, shares, shares.cumsum()), start=1):
    print("{:4} {:9.1f} {:7.1%} {:12.1%}".format(mode, *row))

figure, (first, aligned, modes) = plt.subplots(1, 3, figsize=(11, 5), layout="constrained")
iurs.plot.landmarks(shapes[0], ax=iurs.plot.image(masks[0], ax=first), color="tab:orange")
iurs.plot.aligned_shapes(pdm, ax=aligned)
iurs.plot.modes(pdm, 3, sigmas=2.5, ax=modes)
figure.savefig("bones.png")
print("Wrote bones.png")
