"""Headlines and short summaries, from a pointer-generator decoder."""

from dataclasses import replace

from s2s_hub import ColumnNames, Corpus, DataSource, TextTask
from s2s_hub.toolkit import logger


class Summarization(TextTask):
    description = "a text to its headline or summary"
    metrics = ("rougeL", "rouge1", "rouge2")
    hub_tag = "summarization"
    columns = ColumnNames(
        source=("article", "articles", "document", "body", "content", "story", "news", "description"),
        target=("headline", "headlines", "title", "titles", "summary", "summaries", "highlights"),
    )

    def read(self, source: DataSource) -> Corpus:
        """Unless the user names a column, the shorter side is the summary."""
        corpus = super().read(source)
        sample = corpus.rows[:: max(1, len(corpus.rows) // 1000)]
        column_options = (source.source_column, source.target_column, source.target_file)
        is_explicit = any(option is not None for option in column_options)
        if is_explicit or sum(map(len, sample["source"])) >= sum(map(len, sample["target"])):
            return corpus
        logger.info("  Swapped the columns: the longer one is the source text, and the shorter one its summary.")
        rows = corpus.rows.rename_columns({"source": "target", "target": "source"})
        return replace(corpus, rows=rows, columns=corpus.columns[::-1])
