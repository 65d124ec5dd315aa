"""The surrogates that an engineer would otherwise try.

Each takes runs in unit coordinates, and returns the predictors of the settings worth trying.
"""

import warnings
from importlib.util import find_spec

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import LassoCV

SCREENED = (10, 25)
# Length scales over √d, and noise variances.
GP_STARTS = ((1, 0.1), (0.5, 0.01), (2, 0.1), (4, 0.01))


def kpls_with(components, points, values):
    from smt.surrogate_models import KPLS

    model = KPLS(n_comp=components, n_start=1, print_global=False)
    model.set_training_values(points, values)
    model.train()
    return lambda x: model.predict_values(x)[:, 0]


def kpls(points, values):
    return [kpls_with(components, points, values) for components in (1, 2, 3)]


def _process(points, values, length=1.0, noise=0.1):
    dim = points.shape[1]
    kernel = ConstantKernel(1, (1e-3, 1e5)) * RBF(np.full(dim, length * np.sqrt(dim)), (1e-2, 1e4))
    kernel += WhiteKernel(noise, (1e-10, 1))
    return GaussianProcessRegressor(kernel, normalize_y=True).fit(points, values).predict


def gp(points, values):
    """The search often ends in a poor optimum, so with few inputs it is started four ways."""
    starts = GP_STARTS if points.shape[1] <= 30 else GP_STARTS[:1]
    return [_process(points, values, *start) for start in starts]


def screened_with(count, points, values):
    weights = LassoCV(cv=5).fit(_squared(points), values).coef_.reshape(2, -1)
    kept = np.argsort(-np.abs(weights).sum(axis=0), kind="stable")[:count]
    predict = _process(points[:, kept], values)
    return lambda x: predict(x[:, kept])


def screened_gp(points, values):
    return [screened_with(count, points, values) for count in SCREENED]


def botorch_gp(points, values):
    """BoTorch's default process, whose length-scale prior grows with √d."""
    import torch
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.set_num_threads(1)
    model = SingleTaskGP(torch.tensor((points + 1) / 2), torch.tensor(values[:, None]))
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return [lambda x: model.posterior(torch.tensor((x + 1) / 2)).mean.detach().numpy()[:, 0]]


def _squared(points):
    return np.hstack([points, points**2])


def lasso(points, values):
    plain, squared = (LassoCV(cv=5).fit(x, values) for x in (points, _squared(points)))
    return [plain.predict, lambda x: squared.predict(_squared(x))]


def fit(peer, *arguments):
    with warnings.catch_warnings(action="ignore"):
        return peer(*arguments)


# Each peer, and the largest runs² × inputs at which it fits in minutes and a few gigabytes.
PEERS = {
    "kpls": (kpls, 3.2e8),
    "gp": (gp, 2e7),
    "screened_gp": (screened_gp, np.inf),
    "lasso": (lasso, np.inf),
    "botorch_gp": (botorch_gp, 1e8 if find_spec("botorch") else 0),
}
