"""Parameter-free matching of patches against seeds and against partners.

Shapes: B groups, G photos a group, Q queries among them, N patches, K clusters, M exemplars, and
D dimensions of a unit feature vector.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

EXEMPLAR_CUE_COUNT, PARTNER_CUE_COUNT = 13, 16
SOLVER_ITERATIONS = 8
RIDGE = 0.02
MATCH_SHARPNESS = 15.0


def solve_ridge(matrix: Tensor, target: Tensor) -> Tensor:
    """Solve (matrix + RIDGE·I) x = target by conjugate gradients; ONNX has no linear solver.

    `matrix` is (..., M, M), positive semi-definite, and `target` is (..., M, 1).
    """
    solution, residual, direction = torch.zeros_like(target), target, target
    norm = residual.square().sum(-2, keepdim=True)
    for _ in range(SOLVER_ITERATIONS):
        product = matrix @ direction + RIDGE * direction
        step = norm / (direction * product).sum(-2, keepdim=True).clamp(min=1e-12)
        solution, residual = solution + step * direction, residual - step * product
        previous_norm, norm = norm, residual.square().sum(-2, keepdim=True)
        direction = residual + norm / previous_norm.clamp(min=1e-12) * direction
    return solution


def compute_colour_distances(first: Tensor, second: Tensor) -> Tensor:
    """Return (..., n, m) squared distances between (..., n, 4) and (..., m, 4) colours."""
    squares = first.square().sum(-1)[..., None] + second.square().sum(-1)[..., None, :]
    return squares - 2 * first @ second.mT


def match_exemplars(vectors: Tensor, colours: Tensor, exemplars: Tensor) -> Tensor:
    """Return (B, n, EXEMPLAR_CUE_COUNT) nearest-neighbour and kernel-regression scores.

    Parameters
    ----------
    vectors, colours : (B, n, D) and (B, n, 4), of patches or of clusters
    exemplars : (B, M, D + 8): vector, colour, and the labels of `ExemplarSample`
    """
    samples, sample_colours = exemplars[..., :-8], exemplars[..., -8:-4]
    counts = exemplars[..., -4:-1].sum(1, keepdim=True)
    weights = exemplars[..., -4:-1] / (counts + 1e-6)  # (B, M, 3); each class sums to 1 or 0
    is_known = (counts > 0).to(vectors.dtype)
    coverage = (weights[..., :1] * exemplars[..., -1:]).sum(1, keepdim=True)

    def compute_kernels(points: Tensor, point_colours: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        cosine = points @ samples.mT
        distance = compute_colour_distances(point_colours, sample_colours)
        return cosine, distance, (1.5 * (cosine - 1) - 0.5 * distance).exp()

    cosine, distance, joint = compute_kernels(vectors, colours)
    gram_cosine, _, gram_joint = compute_kernels(samples, sample_colours)
    cues = [
        4 * ((MATCH_SHARPNESS * cosine).exp() @ weights + 1e-6).log() / MATCH_SHARPNESS * is_known,
        ((-8 * distance).exp() @ weights[..., :2] + 1e-3).log() / 3 * is_known[..., :2],
        4 * cosine @ weights[..., :1],
    ]
    foreground = weights[..., :1] * exemplars[..., -1:] / (coverage + 1e-6)
    for kernel, gram, unmarked_weight in (
        (cosine + 0.1, gram_cosine + 0.1, 0.02),
        (cosine + 0.1, gram_cosine + 0.1, 0.5),
        (joint, gram_joint, 0.05),
    ):
        negative = weights[..., 1:2] + unmarked_weight * weights[..., 2:]
        root = (weights[..., :1] + negative).sqrt()
        target = (foreground - negative) / (root + 1e-6)
        cues.append(2 * kernel @ (root * solve_ridge(root * gram * root.mT, target)))
    cues.append(torch.cat([is_known, 2 * coverage], -1).expand(-1, vectors.shape[1], -1))
    return torch.cat(cues, -1)


def match_partners(
    vectors: Tensor,
    colours: Tensor,
    clusters: Tensor,
    cluster_logits: Tensor,
    partner_weights: Tensor,
) -> Tensor:
    """Return (B, Q, N, PARTNER_CUE_COUNT) similarities to the partners' objects and backgrounds.

    Parameters
    ----------
    vectors, colours : (B, Q, N, D) and (B, Q, N, 4)
    clusters : (B, G, K, D + 5): centroid, mean colour and area fraction
    cluster_logits : (B, G, K)
    partner_weights : (B, Q, G), which sum to 1, or to 0 for a query without partners
    """
    centroids, cluster_colours, areas = clusters[..., :-5], clusters[..., -5:-1], clusters[..., -1:]
    probabilities = torch.stack([cluster_logits, -cluster_logits], -1).sigmoid()  # (B, G, K, 2)
    mass = partner_weights[..., None, None] * (probabilities * areas.sqrt())[:, None]
    mass = mass.flatten(2, 3)  # (B, Q, G K, 2)
    mass = mass / (mass.sum(2, keepdim=True) + 1e-3)
    samples = centroids.flatten(1, 2)[:, None]
    cosine = vectors @ samples.mT  # (B, Q, N, G K)

    exponentials = (MATCH_SHARPNESS * cosine).exp().unflatten(-1, (-1, centroids.shape[2]))
    matches = torch.einsum("bqngk,bgkc->bqngc", exponentials, probabilities.square() + 1e-4)
    matches = (matches + 1e-6).log() / MATCH_SHARPNESS
    mean_match = (matches * partner_weights[:, :, None, :, None]).sum(3)
    best_match = (matches * (partner_weights > 0.02)[:, :, None, :, None]).amax(3)

    with torch.no_grad():
        root = mass.sum(-1, keepdim=True).clamp(min=1e-9).sqrt()
        gram = root * (samples @ samples.mT + 0.1) * root.mT
        coefficients = root * solve_ridge(gram, (mass[..., :1] - mass[..., 1:]) / root)
    distance = compute_colour_distances(colours, cluster_colours.flatten(1, 2)[:, None])
    colour_match = ((-4 * distance).exp() @ mass + 1e-2).log() / 2 + 1
    prototypes = F.normalize(samples.mT @ mass, dim=2, eps=1e-3)
    cues = torch.cat([vectors @ prototypes, mean_match, (cosine + 0.1) @ coefficients / 2], -1)
    centred = cues - cues.mean(2, keepdim=True)
    standardized = centred / (centred.square().mean(2, keepdim=True) + 1e-3).sqrt()
    return torch.cat([4 * cues, standardized, 4 * best_match, colour_match, 4 * cosine @ mass], -1)
