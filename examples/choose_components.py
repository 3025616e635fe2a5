"""Choose the number of components for synthetic data, and write components.png."""

import matplotlib.pyplot as plt

import iurs

truth = iurs.GaussianMixture.from_parameters(
    weights=[0.4, 0.3, 0.2, 0.1],
    means=[[0, 0], [5, 4], [6, -3], [-1, 0.5]],
    covariances=[
        [[5, 2], [2, 3]],
        [[1, -0.6], [-0.6, 2]],
        [[3, 0], [0, 0.6]],
        [[0.1, 0], [0, 0.1]],
    ],
)
X, _ = truth.sample(1500, random_state=0)

mixture = iurs.GaussianMixture("auto", random_state=0).fit(X)
for count, score in zip(mixture.selection_.n_components, mixture.selection_.scores):
    print(f"{count} components: BIC {score:.1f}")
print(f"chosen: {mixture.n_components_}, true: {truth.n_components_}")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.4), layout="constrained")
iurs.plot.mixture_selection(mixture, ax=left)
iurs.plot.mixture_regions(mixture, X, ax=right)
figure.savefig("components.png")
