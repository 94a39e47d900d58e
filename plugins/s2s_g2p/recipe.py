"""The recipe of the `g2p` task."""

from s2s_hub import toolkit


class PronunciationRecipe(toolkit.TransductionRecipe):
    lowercase: bool | None = None

    structural = toolkit.TransductionRecipe.structural | {"lowercase"}
