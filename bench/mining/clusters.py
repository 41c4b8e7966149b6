# mypy: disable-error-code="import-not-found,import-untyped"
"""The cost of weirstat's centres on all the points, against that of offline searches."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from . import data
from .bench import Bench, Row, verdict

# A numpy array with a row for each point.
Points = Any

ALLOWED = 1.1


def compare(bench: Bench) -> Iterator[Row]:
    for stream in data.real(bench.data):
        fields = [name for name, value in stream.records[0][0].items() if not isinstance(value, str)]
        whole = (features for features, _ in stream.records if all(name in features for name in fields))
        points = np.array([[features[name] for name in fields] for features in whole], dtype=float)
        path = bench.write_csv(fields, points.tolist())
        for k in (5, 25):
            means = KMeans(k, n_init=10, random_state=0).fit(points).cluster_centers_
            row = {"Data": stream.name, "Points": f"{len(points):,} × {len(fields)}", "k": str(k)}
            worst = 0.0
            for objective, power, offline in (("mean", 2, means), ("median", 1, local_search(points, means))):
                result, _ = bench.job({"service": "cluster", "fields": fields, "k": k, "objective": objective}, path)
                real = cost(points, [center["at"] for center in result["centers"]], power)
                ratio = real / cost(points, offline, power)
                row |= {
                    f"{objective} / offline": f"{ratio:.3f}",
                    f"{objective}: said / real": f"{result['cost'] / real:.3f}",
                }
                worst = max(worst, ratio)
            yield {**row, "Within 10%": verdict(worst <= ALLOWED)}


def cost(points: Points, centers: Points, power: int) -> float:
    return float((cdist(points, centers).min(axis=1) ** power).sum())


def local_search(points: Points, start: Points) -> Points:
    """k-median: swaps a centre for a point while that helps, with Weiszfeld's steps between rounds."""
    random = np.random.default_rng(0)
    centers = _weiszfeld(points, start)
    for _ in range(4):
        distances = cdist(points, centers)
        first, second, owners = _two_nearest(distances)
        for _ in range(50):
            candidate = points[random.choice(len(points), p=first / first.sum())]
            new = cdist(points, [candidate])[:, 0]
            kept = np.minimum(first, new)
            losses = np.bincount(owners, np.minimum(second, new) - kept, len(centers))
            if kept.sum() + losses.min() < first.sum():
                centers[losses.argmin()], distances[:, losses.argmin()] = candidate, new
                first, second, owners = _two_nearest(distances)
        centers = _weiszfeld(points, centers)
    return centers


def _two_nearest(distances: Points) -> tuple[Points, Points, Points]:
    ordered = np.partition(distances, 1, axis=1)
    return ordered[:, 0].copy(), ordered[:, 1].copy(), distances.argmin(axis=1)


def _weiszfeld(points: Points, start: Points) -> Points:
    centers = start.copy()
    for _ in range(20):
        distances = cdist(points, centers)
        owners, nearest = distances.argmin(axis=1), distances.min(axis=1)
        # The floor lets a centre leave the point that it stands on.
        pulls = 1 / np.maximum(nearest, 1e-3 * nearest.mean())
        totals = np.bincount(owners, pulls, len(centers))
        sums = np.stack([np.bincount(owners, pulls * axis, len(centers)) for axis in points.T], axis=1)
        centers[totals > 0] = sums[totals > 0] / totals[totals > 0, None]
    return centers
