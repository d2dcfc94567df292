"""The group network: from the patch features of a group of photos to each one's logits.

Its three modules are exported as three ONNX graphs. Shapes are as in `matching`; W is the width.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cocut.coseg.deep.inputs import CLUSTER_COUNT, SEED_CHANNELS, SUBPATCH_COUNT
from cocut.training.networks.matching import (
    EXEMPLAR_CUE_COUNT,
    PARTNER_CUE_COUNT,
    compute_colour_distances,
    match_exemplars,
    match_partners,
)

TOKEN_WIDTH, VECTOR_WIDTH, WIDTH, SEMANTIC_WIDTH = 384, 256, 64, 32
HEAD_COUNT = 4


def build_mlp(input_width: int, hidden_width: int, output_width: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(input_width, hidden_width), nn.GELU(), nn.Linear(hidden_width, output_width)
    )


def compute_affinity(vectors: Tensor) -> Tensor:
    """Return (..., n, n) row-stochastic weights between the (..., n, D) `vectors`."""
    return (vectors @ vectors.mT / 0.1).softmax(-1)


class PatchBlock(nn.Module):
    """Mix each patch with its 3×3 neighbours, its similar patches and the photo's mean."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.conv = nn.Conv2d(WIDTH, WIDTH, 3, padding=1, groups=WIDTH)
        self.context = nn.Linear(WIDTH, WIDTH)
        self.mlp = build_mlp(3 * WIDTH, 2 * WIDTH, WIDTH)

    def forward(self, state: Tensor, affinity: Tensor) -> Tensor:
        """`state` is (photos, rows, columns, W) and `affinity` is (photos, N, N)."""
        x = self.norm(state)
        local = self.conv(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        similar = (affinity @ x.flatten(1, 2)).reshape(x.shape)
        context = self.context(x.mean((1, 2), keepdim=True))
        return state + self.mlp(torch.cat([x + context, local, similar], -1))


class PhotoEncoder(nn.Module):
    """Encode one photo and its own seeds. Nothing here depends on a partner."""

    mean: Tensor
    projection: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(TOKEN_WIDTH))
        self.register_buffer("projection", torch.eye(TOKEN_WIDTH, VECTOR_WIDTH))
        self.semantic = nn.Linear(TOKEN_WIDTH, SEMANTIC_WIDTH)
        self.embed = nn.Linear(SEMANTIC_WIDTH + 7 + len(SEED_CHANNELS), WIDTH)
        self.blocks = nn.ModuleList(PatchBlock() for _ in range(2))
        self.cluster_embed = nn.Linear(WIDTH + len(SEED_CHANNELS) + 1, WIDTH)

    def forward(
        self,
        tokens: Tensor,
        cls_token: Tensor,
        colours: Tensor,
        cluster_index: Tensor,
        seeds: Tensor,
        semantic_gate: Tensor | float = 1.0,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return patch vectors and states, and clusters (as in `match_partners`) and their states.

        Inputs are (photos, rows, columns, ...), but `cls_token` is (photos, 384). Training zeroes
        `semantic_gate` for some groups, so that the network also works from similarities alone.
        """
        rows, columns = tokens.shape[1:3]
        row = ((torch.arange(rows) + 0.5) / rows - 0.5)[:, None]
        column = ((torch.arange(columns) + 0.5) / columns - 0.5).abs()[None]
        inset = 0.5 - torch.maximum(row.abs(), column)
        position = torch.stack(
            [6 * inset - 1, 3 * row + 0 * inset, 6 * column - 1.5 + 0 * inset], -1
        )
        border_mean = (tokens * (inset < 0.05)[..., None]).mean((1, 2))
        anchors = F.normalize(torch.stack([cls_token, tokens.mean((1, 2)), border_mean], -1), dim=1)
        centred = tokens - self.mean
        vectors = F.normalize(centred @ self.projection, dim=-1)
        feature_mask = F.dropout(torch.ones_like(centred[:, :1, :1]), 0.25, self.training)
        inputs = [
            self.semantic(20 * centred * feature_mask) * semantic_gate,
            4 * (tokens @ anchors[:, None] - 0.3),
            position.expand(tokens.shape[0], -1, -1, -1),
            colours[..., 3:],
            2 * seeds,
        ]
        state = self.embed(torch.cat(inputs, -1))
        affinity = compute_affinity(vectors.flatten(1, 2))
        for block in self.blocks:
            state = block(state, affinity)

        cluster_ids = torch.arange(CLUSTER_COUNT)[:, None]
        membership = (cluster_index.flatten(1)[:, None] == cluster_ids).float()  # (photos, K, N)
        sizes = membership.sum(-1, keepdim=True)
        pooling, areas = membership / sizes.clamp(min=1), sizes / sizes.sum(1, keepdim=True)
        centroids = F.normalize(pooling @ vectors.flatten(1, 2), dim=-1)
        clusters = torch.cat([centroids, pooling @ colours.flatten(1, 2), areas], -1)
        pooled = pooling @ torch.cat([state, 3 * seeds], -1).flatten(1, 2)
        log_areas = (CLUSTER_COUNT * areas + 0.01).log()
        return vectors, state, clusters, self.cluster_embed(torch.cat([pooled, log_areas], -1))


class GroupBlock(nn.Module):
    """Let each cluster attend to the clusters of every partner, by cosine and a learned bias."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.log_scale = nn.Parameter(torch.tensor([5.0, 10, 10, 20]).log())
        self.key_bias = nn.Linear(WIDTH, HEAD_COUNT)
        self.value = nn.Linear(WIDTH, WIDTH)
        self.query = nn.Linear(WIDTH, WIDTH)
        self.message = nn.Linear(WIDTH + 2 * HEAD_COUNT, WIDTH)
        self.pair_score = build_mlp(2 * WIDTH + 1, WIDTH, 1)
        self.mlp = build_mlp(6 * WIDTH, 2 * WIDTH, WIDTH)

    def forward(
        self, state: Tensor, similarity: Tensor, cls_cosine: Tensor, areas: Tensor, affinity: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the new (B, G, K, W) `state`, and (B, G, G) partner weights and their logits.

        `similarity` is (B, G, G K, K, 2): to each partner's clusters, by feature and by colour.
        """
        x = self.norm(state)
        photo_count, cluster_count = x.shape[1:3]
        scale = self.log_scale.exp()[:, None, None]
        key_bias = self.key_bias(x).mT[..., None, :]
        attention = (similarity[:, :, None, ..., 0] * scale + key_bias).softmax(-1)
        values = self.value(x).unflatten(-1, (HEAD_COUNT, -1)).transpose(2, 3)
        matched = [
            (attention * similarity[:, :, None, ..., i]).sum(-1, keepdim=True) for i in (0, 1)
        ]
        attended = torch.cat([attention @ values, 5 * matched[0] - 1, 3 * matched[1] - 1], -1)
        attended = (
            attended.permute(0, 3, 1, 2, 4).flatten(-2).unflatten(1, (photo_count, cluster_count))
        )
        message = F.gelu(self.message(attended) + self.query(x)[:, :, :, None])  # (B, G, K, G, W)

        pooled = [(message * areas[..., None]).sum(2), message.amax(2), 4 * cls_cosine[..., None]]
        pair_logits = self.pair_score(torch.cat(pooled, -1))[..., 0]
        photo_index = torch.arange(photo_count)
        is_partner = (photo_index[:, None] != photo_index).float()
        # The constant in the sum lets a query ignore all of its partners.
        weights = pair_logits.clamp(max=15).exp() * is_partner
        weights = weights / (weights.sum(-1, keepdim=True) + 0.05)
        gate = (pair_logits + 2).sigmoid() * is_partner
        inputs = [
            x,
            (message * weights[:, :, None, :, None]).sum(3),
            (message * gate[:, :, None, :, None]).amax(3),
            affinity @ x,
            (x * areas).sum(2, keepdim=True).expand_as(x),
            x.amax(2, keepdim=True).expand_as(x),
        ]
        return state + self.mlp(torch.cat(inputs, -1)), weights, pair_logits


class GroupMixer(nn.Module):
    """Segment the clusters of all photos jointly, so none first commits to its salient object."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(EXEMPLAR_CUE_COUNT + 1, WIDTH)
        self.blocks = nn.ModuleList(GroupBlock() for _ in range(3))
        self.norm = nn.LayerNorm(WIDTH)
        self.cluster_head = nn.Linear(WIDTH, 1)
        self.photo_head = build_mlp(3 * WIDTH, WIDTH, 2)

    def forward(
        self, clusters: Tensor, state: Tensor, cls_token: Tensor, exemplars: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """Return cluster states and logits, partner weights and logits, and photo logits.

        Inputs are (B, G, ...), but `exemplars` is (B, M, D + 8). The (B, G, 2) photo logits are of
        the presence of the group's object, and of the IoU that the photo's mask will reach.
        """
        centroids, colours, areas = clusters[..., :-5], clusters[..., -5:-1], clusters[..., -1:]
        all_centroids, all_colours = centroids.flatten(1, 2), colours.flatten(1, 2)
        cues = match_exemplars(all_centroids, all_colours, exemplars)
        cosine = all_centroids[:, None] @ centroids.mT
        colour_similarity = (-compute_colour_distances(all_colours[:, None], colours)).exp()
        inverse_size = 1 / torch.ones_like(areas).sum(1, keepdim=True).expand_as(areas)
        cues = cues.unflatten(1, clusters.shape[1:3])
        state = state + self.embed(torch.cat([cues, inverse_size], -1))
        similarity = torch.stack([cosine, colour_similarity], -1)
        cls_cosine, affinity = cls_token @ cls_token.mT, compute_affinity(centroids)
        for block in self.blocks:
            state, weights, pair_logits = block(state, similarity, cls_cosine, areas, affinity)
        state = self.norm(state)
        logits = self.cluster_head(state)[..., 0]
        photo_logits = self.photo_head(pool_photo_state(state, logits[..., None].sigmoid() * areas))
        return state, logits, weights, pair_logits, photo_logits


def pool_photo_state(state: Tensor, object_mass: Tensor) -> Tensor:
    """Return (..., 3 W): the mean, the maximum and the object's mean of (..., n, W) `state`."""
    object_mass = object_mass.detach()
    object_mean = (state * object_mass).sum(-2) / (object_mass.sum(-2) + 2e-3)
    return torch.cat([state.mean(-2), state.amax(-2), object_mean], -1)


class PatchDecoder(nn.Module):
    """Turn the group's cluster labels and the seeds into each query's sub-patch logits."""

    def __init__(self) -> None:
        super().__init__()
        self.merge = nn.Linear(WIDTH + PARTNER_CUE_COUNT + 2 * EXEMPLAR_CUE_COUNT + 2, WIDTH)
        self.blocks = nn.ModuleList(PatchBlock() for _ in range(4))
        self.norm = nn.LayerNorm(WIDTH)
        self.subpatch_head = nn.Conv2d(WIDTH, SUBPATCH_COUNT**2, 3, padding=1)
        self.photo_head = build_mlp(3 * WIDTH, WIDTH, 2)

    def forward(
        self,
        vectors: Tensor,
        state: Tensor,
        colours: Tensor,
        cluster_index: Tensor,
        cluster_state: Tensor,
        partner_weights: Tensor,
        clusters: Tensor,
        cluster_logits: Tensor,
        exemplars: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Return (B Q, 4 rows, 4 columns) logits, and (B Q, 2) photo logits as `GroupMixer` does.

        The first six inputs are (B, Q, ...), and the queries are the first Q photos of a group.
        """
        grid_shape, query_count = state.shape[2:4], state.shape[1]
        vectors, colours = vectors.flatten(2, 3), colours.flatten(2, 3)
        partner_cues = match_partners(vectors, colours, clusters, cluster_logits, partner_weights)
        seed_cues = match_exemplars(vectors.flatten(1, 2), colours.flatten(1, 2), exemplars)
        seed_cues = seed_cues.unflatten(1, (query_count, -1))
        own = clusters[:, :query_count]
        own_logits = cluster_logits[:, :query_count]
        mass = torch.stack([own_logits, -own_logits], -1).sigmoid() * own[..., -1:].sqrt()
        own_cues = 4 * vectors @ F.normalize(own[..., :-5].mT @ mass, dim=2, eps=1e-3)
        index = cluster_index.flatten(2)[..., None].expand(-1, -1, -1, WIDTH)
        relative_cues = 2 * (seed_cues - seed_cues.mean(2, keepdim=True))
        inputs = [cluster_state.gather(2, index), partner_cues, seed_cues, relative_cues, own_cues]
        state = (state + self.merge(torch.cat(inputs, -1)).unflatten(2, grid_shape)).flatten(0, 1)
        affinity = compute_affinity(vectors.flatten(0, 1))
        for block in self.blocks:
            state = block(state, affinity)
        state = self.norm(state)
        subpatches = 2 * self.subpatch_head(state.permute(0, 3, 1, 2))
        object_mass = subpatches.sigmoid().mean(1).flatten(1)[..., None] / vectors.shape[2]
        photo_logits = self.photo_head(pool_photo_state(state.flatten(1, 2), object_mass))
        return F.pixel_shuffle(subpatches, SUBPATCH_COUNT)[:, 0], photo_logits
