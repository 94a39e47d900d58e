"""The keys of a captioning recipe."""

from pydantic import Field

from s2s_hub.toolkit import DecoderRecipe


class CaptionRecipe(DecoderRecipe):
    backbone: str = "microsoft/resnet-50"
    train_backbone: bool = False
    int8_features: bool = False
    image_size: int | None = Field(None, ge=16, le=1024)
    grid_size: int = Field(4, ge=1, le=32)
    feature_dropout: float = Field(0.3, ge=0, lt=1)
    mirror: bool | None = None
    self_critical: float = Field(0.5, ge=0, lt=1)
    self_critical_rate: float = Field(0.0001, gt=0)

    structural = DecoderRecipe.structural | {"backbone", "image_size", "grid_size"}
