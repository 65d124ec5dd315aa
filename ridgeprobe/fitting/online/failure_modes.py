"""Tell apart the modes of a margin that is the greatest of several, such as stress or sag.

Each run shows the value of one mode, and that the others lie below it. The *main* mode is the one
that the safe runs show. Another may be far steeper, so that it shows only once it has failed, and
one smooth fit of them all would take its runs for outliers.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations

import numpy as np
from numpy.random import Generator
from scipy import special

from ridgeprobe.base.arrays import Indices, Mask, Matrix, Vector
from ridgeprobe.base.measures import rms
from ridgeprobe.fitting.config import FitConfig
from ridgeprobe.fitting.features import input_features, ridge_features
from ridgeprobe.fitting.fitters.gp.censored import Censored, CensoredFit, fit_censored
from ridgeprobe.fitting.fitters.gp.likelihood import MarginalLikelihood, inverse, tune
from ridgeprobe.fitting.fitters.gp.single import scouting
from ridgeprobe.fitting.observations import Observations
from ridgeprobe.fitting.online.forecasts import norms
from ridgeprobe.fitting.prepare.censoring import Threshold
from ridgeprobe.fitting.prepare.output import Prepared
from ridgeprobe.posterior.gaussian import GaussianPosterior
from ridgeprobe.posterior.posterior import Posterior
from ridgeprobe.posterior.transform import OutputTransform
from ridgeprobe.posterior.warps import NEAR_POLE, warp_output

MAIN, UNDECIDED = 0, -1
# The main mode needs this many runs before any other can be told from it.
FEWEST_MAIN = 4
# A steep mode's margins may lie anywhere in a range of this many e-folds.
LOG_RANGE = 10


@dataclass(frozen=True)
class HiddenMode:
    """The ``posterior`` of a margin that is positive where it fails, and the ids of its runs.

    It is ``valued`` if it was fitted to their values, and otherwise only to their side.
    """

    posterior: GaussianPosterior
    ids: Indices
    valued: bool


@dataclass(frozen=True)
class Split:
    """The hidden ``modes``, and the ids of the ``strays``: safe runs that no mode explains.

    A stray shows some mode that has never failed. Its value would only bend the others' fits.
    ``doubted`` gives the ids of the safe ones among all these runs that a fit takes to be failing,
    or nearly so.
    """

    modes: Sequence[HiddenMode] = ()
    strays: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    doubted: Callable[[Posterior], Indices] = lambda _: np.empty(0, np.intp)

    @property
    def ids(self) -> Indices:
        """Of all the runs that are not the main mode's."""
        return np.concatenate([self.strays, *(mode.ids for mode in self.modes)])


@dataclass(frozen=True)
class _Account:
    """What a mode makes of each run, given the others: the log density of its margin.

    That margin lies above the one ``expected`` by so many deviations: its entry of ``scores``.
    """

    log_densities: Vector
    expected: Vector
    scores: Vector


class ModeFinder:
    """Labels runs by their mode, by turns of fitting each mode and moving each run to its best."""

    def __init__(
        self,
        prepared: Prepared,
        runs: Observations,
        threshold: Threshold,
        rng: Generator,
        config: FitConfig,
    ) -> None:
        self._prepared, self._runs, self._threshold = prepared, runs, threshold
        self._rng, self._config, self._settings = rng, config, config.online.modes
        self._margins = threshold.margins(runs.y)
        self._past = self._margins > 0
        safe = np.abs(self._margins[~self._past])
        self._harmless = (
            self._settings.harmless * float(np.quantile(safe, 0.75)) if len(safe) else 1e-300
        )
        self._mains: dict[bytes, tuple[_Account, float]] = {}
        self._hidden: dict[bytes, tuple[_Account, HiddenMode]] = {}

    def modes(self, earlier: Sequence[Indices], new: Mask, anew: bool) -> Split:
        """``earlier`` holds each hidden mode's ids. The ``new`` runs have not been judged yet.

        If ``anew``, searches also start from a main mode that has lost its highest runs, and from
        each hidden mode in two halves, and from two of them as one.
        """
        single = np.full(len(new), MAIN)
        labels = np.where(new & (self._past | bool(earlier)), UNDECIDED, single)
        for label, ids in enumerate(earlier, 1):
            labels[np.isin(self._runs.ids, ids)] = label
        if not self._past.any() or not (anew or labels.any()):
            return Split()
        found = [self._refined(labels)]
        if anew:
            found.append(self._refined(self._peeled(found[0])))
        if not (splits := [labels for labels in found if labels.any()]):
            return Split()
        best = min([single, *splits], key=self._cost)
        if anew:
            others = [*self._halved(best), *self._merged(best)]
            best = min([best, *map(self._refined, others)], key=self._cost)
        # Where the main fit is rough, its own long tails could pass for a mode.
        distinct = self._past & (self._main(best == MAIN)[0].scores > self._settings.distinct)
        modes = [self._hidden_mode(own)[1] for own in self._members(best) if (own & distinct).any()]
        if not modes:
            return Split()
        doubted = partial(self._doubted, (best != MAIN) & ~self._past)
        return Split(modes, self._runs.ids[best == UNDECIDED], doubted)

    def _doubted(self, safe: Mask, main: Posterior) -> Indices:
        points = self._prepared.domain.from_unit(self._runs.points)
        margins, stds = self._threshold.margins(main.mean(points)), main.std(points)
        return np.asarray(self._runs.ids[safe & (margins + self._settings.doubt * stds > 0)[:, 0]])

    def _members(self, labels: Indices) -> list[Mask]:
        """Mark each hidden mode's runs. One that has none past the threshold is no mode."""
        return [labels == label for label in np.unique(labels[self._past & (labels > MAIN)])]

    def _peeled(self, labels: Indices) -> Indices:
        """Undecide the main mode's runs that lie farthest above it, a few at a time.

        Safe runs of another mode bend its fit, so that they hide both themselves and that mode.
        """
        labels, count = labels.copy(), int(self._settings.peeled * np.sum(labels == MAIN)) + 1
        for _ in range(self._settings.peels):
            if (members := labels == MAIN).sum() - count < FEWEST_MAIN:
                break
            excess = np.where(members, self._margins - self._main(members)[0].expected, -np.inf)
            if not len(
                highest := [n for n in np.argsort(-excess)[:count] if excess[n] > self._harmless]
            ):
                break
            labels[highest] = UNDECIDED
        return labels

    def _halved(self, labels: Indices) -> Iterator[Indices]:
        """Split each hidden mode whose runs lie in two directions that are far apart.

        One flexible fit can pass through two modes, and then no single run gains by leaving it.
        """
        points, members = self._runs.points, self._members(labels)
        for own in members if len(members) < self._settings.most else ():
            rows = np.flatnonzero(own)
            rays = points[rows] / np.maximum(norms(points[rows]), 1e-300)[:, None]
            failing = rays[self._past[rows]]
            ends = failing[list(divmod(int(np.argmin(failing @ failing.T)), len(failing)))]
            second = np.argmax(rays @ ends.T, axis=1) == 1
            first = rays[~second].sum(axis=0)
            other = rays[second].sum(axis=0)
            if first @ other < self._settings.apart * np.linalg.norm(first) * np.linalg.norm(other):
                halves = labels.copy()
                halves[rows[second]] = labels.max() + 1
                yield halves

    def _merged(self, labels: Indices) -> Iterator[Indices]:
        """Join any two hidden modes of which one could explain most of the other's runs."""
        members = self._members(labels)
        for first, second in combinations(members, 2):
            accounts = (self._hidden_mode(own)[0] for own in (first, second))
            scores = (
                np.abs(a.scores[own]) for a, own in zip(accounts, (second, first), strict=True)
            )
            if min(map(np.median, scores)) < self._settings.alike:
                yield np.where(second, labels[first][0], labels)

    def _refined(self, labels: Indices) -> Indices:
        """Move runs until none wants to. A failure left over goes to the likeliest hidden mode."""
        for _ in range(self._settings.sweeps):
            if not labels.any() or np.sum(labels == MAIN) < FEWEST_MAIN:
                return np.full(len(labels), MAIN)
            if np.array_equal(labels, labels := self._relabelled(labels)):
                break
        if not (members := self._members(labels)) or np.sum(labels == MAIN) < FEWEST_MAIN:
            return np.full(len(labels), MAIN)
        nearest = np.argmax([self._hidden_mode(own)[0].log_densities for own in members], axis=0)
        left_over = np.where(self._past, nearest + 1, UNDECIDED)
        return np.select([labels == MAIN, *members], range(len(members) + 1), left_over)

    def _log_densities(self, labels: Indices) -> tuple[Matrix, Vector]:
        """Return each run's log density in each mode, main first; and in a mode of its own."""
        main = self._main(labels == MAIN)[0]
        # Another mode can only raise a margin.
        raised = (excess := self._margins - main.expected) > self._harmless
        unscaled = -np.log(LOG_RANGE * np.maximum(excess, self._harmless))
        # So the main one must lie lower, as it may if its fit is in doubt.
        may_be_lower = np.log(2) + special.log_ndtr(np.minimum(main.scores, 0))
        differs = np.abs(excess) > self._harmless
        rows = [main.log_densities]
        for own in self._members(labels):
            account, mode = self._hidden_mode(own)
            densities = account.log_densities + np.log(own.mean()) / 2
            if mode.valued:
                possible = differs | (own & (excess > 0))
                rows.append(np.where(possible, densities + may_be_lower, -np.inf))
            else:
                rows.append(np.where(raised & self._past, densities + unscaled, -np.inf))
        return np.array(rows), np.where(raised, unscaled + np.log(self._settings.prior), -np.inf)

    def _relabelled(self, labels: Indices) -> Indices:
        """Of the runs that want a mode of their own, the farthest past gets it. The rest wait."""
        (densities, alone) = self._log_densities(labels)
        members = self._members(labels)
        for row, own in enumerate(members, 1):
            if own.sum() == 1:
                densities[row, own] = alone[own] + 1e-9
        wanting = alone > densities.max(axis=0)
        moved = np.where(wanting, UNDECIDED, densities.argmax(axis=0))
        if len(members) < self._settings.most and (wanting & self._past).any():
            moved[np.where(wanting, self._margins, -np.inf).argmax()] = len(members) + 1
        return moved

    def _cost(self, labels: Indices) -> float:
        """Return minus the log density of all the margins. Each mode must earn its keep."""
        cost = self._main(labels == MAIN)[1]
        if not labels.any():
            return cost
        densities, alone = self._log_densities(labels)
        of_hidden = np.maximum(densities.max(axis=0), alone)[labels != MAIN]
        return float(cost - of_hidden.sum() + self._settings.evidence * len(self._members(labels)))

    def _main(self, members: Mask) -> tuple[_Account, float]:
        """Fit these runs quickly. Also return minus the log density of their values together."""
        if (key := members.tobytes()) in self._mains:
            return self._mains[key]
        runs = self._runs
        ridge = self._prepared.ridge
        rows = np.flatnonzero(members)
        features = input_features(runs.only(rows), self._config.selection, zoomed=True)
        features = ridge_features(ridge.basis, runs.points) if ridge else features
        mapped = replace(runs.at(features.of(runs.points)), levels=(self._threshold.level,))
        standard, transform = mapped.only(rows).standardised(self._prepared.logarithmic)
        config = replace(scouting(self._config.gp), degrees=3)
        likelihood = MarginalLikelihood(standard, config)
        raw = tune(standard, self._rng, config)
        gp, factor, weights = likelihood.solve(raw)
        posterior = GaussianPosterior(self._prepared.domain, gp, features, transform)

        latent = warp_output(transform.forward(runs.y), gp.output_warp)
        means, variances = gp.latent_moments(mapped.points)
        stretch = posterior.stretch(runs.centres)
        variances += runs.noise[:, 0] / stretch**2
        variances[rows] = 1 / inverse(factor).diagonal()
        means[rows] = latent[rows] - weights * variances[rows]
        scores = (latent - means) / np.sqrt(variances)
        stds = np.sqrt(variances) * max(np.quantile(np.abs(scores[rows]), 0.7), 1)
        densities = _log_student(latent - means, stds, self._settings.freedom) - np.log(stretch)
        # The warp cannot reach a value beyond its pole, so the fit rules that out.
        beyond = 1 + gp.output_warp * transform.forward(runs.y) < NEAR_POLE
        above = np.where(beyond, np.inf, self._threshold.side * (latent - means) / stds)
        account = _Account(
            np.where(beyond, -1e3, densities),
            self._threshold.margins(posterior.from_latent(means)),
            above,
        )
        constant = (
            len(rows) * np.log(2 * np.pi) / 2 + np.log(transform.stretch(runs.centres[rows])).sum()
        )
        self._mains[key] = account, float(likelihood(raw)[0] + constant)
        return self._mains[key]

    def _hidden_mode(self, members: Mask) -> tuple[_Account, HiddenMode]:
        """Fit the members' margins or, where those jump or tie, only their side."""
        if (key := members.tobytes()) in self._hidden:
            return self._hidden[key]
        runs, margins, settings = self._runs, self._margins, self._settings
        failing = members & self._past
        scale = settings.headroom * float(rms(margins[failing]))
        features = input_features(
            runs.with_values(1.0 * failing), self._config.selection, zoomed=True
        )
        points, known = features.of(runs.points), failing | ~self._past

        def sided(fit: CensoredFit) -> float:
            """Return the log chance of each run's side of the threshold, given the others."""
            scores = np.where(failing, 1, -1) * fit.means / fit.stds
            return float(special.log_ndtr(scores[known]).clip(-7).sum())

        fit = None
        # Runs also tie at an input's end, if the mode depends on no other. So a few values will do.
        valued = len(np.unique(margins[members])) > min(members.sum() / 2, settings.fewest_judged)
        if valued:
            values = np.where(members, margins, np.maximum(margins, 0)) / scale
            fit = fit_censored(Censored(points, values, np.where(members, 0, -1)), settings.gp)
        if not fit or (members.sum() >= settings.fewest_judged and sided(fit) < -settings.evidence):
            # Where another mode has failed, this one may have too.
            sides = np.where(failing, 1, -1)
            for gp in (settings.gp, settings.curved):
                other = _spread(
                    fit_censored(Censored(points[known], 0.0 * sides[known], sides[known]), gp),
                    points,
                    known,
                )
                if not fit or sided(other) > sided(fit) + settings.evidence:
                    fit, valued = other, False
        assert fit
        densities = special.log_ndtr(fit.means / fit.stds)
        if valued:
            freedom = min(members.sum(), settings.freedom)
            densities = _log_student(margins - scale * fit.means, scale * fit.stds, freedom)
        transform = OutputTransform(False, 0, scale)
        posterior = GaussianPosterior(self._prepared.domain, fit.gp, features, transform)
        mode = HiddenMode(posterior.widened(settings.gain), runs.ids[members], valued)
        self._hidden[key] = (
            _Account(densities, scale * fit.means, (margins / scale - fit.means) / fit.stds),
            mode,
        )
        return self._hidden[key]


def _spread(fit: CensoredFit, points: Matrix, seen: Mask) -> CensoredFit:
    """Extend a fit of the runs ``seen`` to all the ``points``."""
    means, variances = fit.gp.latent_moments(points)
    stds = np.sqrt(variances)
    means[seen], stds[seen] = fit.means, fit.stds
    return CensoredFit(fit.gp, means, stds)


def _log_student(misses: Vector, stds: Vector, freedom: float) -> Vector:
    """A fit's misses have longer tails than it believes."""
    constant = special.betaln(freedom / 2, 0.5) + np.log(freedom) / 2
    tails = (freedom + 1) * np.log(np.hypot(1, misses / stds / freedom**0.5))
    return np.asarray(-tails - np.log(stds) - constant)
