"""Write reference.npz from the `transformers` implementations, which the tests do not need.

Run `pip install torch transformers`, then this file.
"""

from pathlib import Path

import numpy as np
from skimage import data

from cocut.features.networks.checkpoints import DINO, SAM

REFERENCE_PATH = Path(__file__).parent / "features/networks/reference.npz"
IMAGE = np.ascontiguousarray(data.chelsea()[:224, 100:394])
SAM_INPUT_SIZE = 224
BOX = np.array([[20, 30], [180, 200]], np.float32)
TOKEN_STEP = 16


def write_reference():
    import torch
    from transformers import AutoModel, Sam2Model
    from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

    dino = AutoModel.from_pretrained(
        DINO.repository, revision=DINO.revision, attn_implementation="eager"
    )
    sam = Sam2Model.from_pretrained(SAM.repository, revision=SAM.revision)
    sam.backbone_feature_sizes = [[SAM_INPUT_SIZE // stride] * 2 for stride in (4, 8, 16)]
    sam.prompt_encoder.image_embedding_size = (SAM_INPUT_SIZE // 16,) * 2
    sam.prompt_encoder.input_image_size = SAM_INPUT_SIZE
    standardized = (IMAGE / 255 - IMAGENET_DEFAULT_MEAN) / IMAGENET_DEFAULT_STD
    batch = torch.tensor(standardized.transpose(2, 0, 1)[None]).float()
    with torch.no_grad():
        dino_output = dino(batch, output_attentions=True)
        sam_output = sam(batch[..., :SAM_INPUT_SIZE], input_boxes=torch.tensor(BOX).view(1, 1, 4))
    np.savez_compressed(
        REFERENCE_PATH,
        tokens=dino_output.last_hidden_state[0, ::TOKEN_STEP].numpy(),
        attention=dino_output.attentions[-1][0, :, 0].numpy(),
        masks=sam_output.pred_masks[0, 0].numpy(),
        ious=sam_output.iou_scores[0, 0].numpy(),
    )


if __name__ == "__main__":
    write_reference()
