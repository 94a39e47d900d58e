"""Greedy and beam search as an ONNX graph, traced from the functions that `generate()` runs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import onnx
import torch
from torch import Tensor

from s2s_hub.exporters.graph_builder import GraphBuilder, Value
from s2s_hub.exporters.weights import WeightRewriter
from s2s_hub.models.encoder import EncoderOutput
from s2s_hub.models.generation_search import BeamSearch, FinishedHypotheses, GreedySearch, SearchConfig
from s2s_hub.models.modeling_encoder_decoder import EncoderDecoderBase


def create_model_calls(builder: GraphBuilder, model: EncoderDecoderBase, int8: bool) -> list[Callable[..., Any]]:
    """Return `builder.add_call` for a function of the whole source, and for one decoding step."""
    is_tied = model.config.tie_word_embeddings
    return [partial(builder.add_call, transform=WeightRewriter(int8, is_tied, is_step)) for is_step in (False, True)]


def build_search_graph(
    builder: GraphBuilder,
    model: EncoderDecoderBase,
    encode: Callable[[Tensor], EncoderOutput],
    source: Value,
    int8: bool,
) -> onnx.ModelProto:
    """The outputs are `sequences` [B, K, T] and `scores` [B, K], best first."""
    config = model.generation_config
    add_model_call, add_step_call = create_model_calls(builder, model, int8)
    num_beams = builder.add_optional_scalar("num_beams", config.num_beams or 1, example=3)
    max_length = builder.add_optional_scalar("max_length", config.max_length, example=100)
    default_penalty = 1.0 if config.length_penalty is None else float(config.length_penalty)
    length_penalty = builder.add_optional_scalar("length_penalty", default_penalty, example=1.1)
    sequence_count = builder.add_optional_scalar("num_return_sequences", 1, example=2)
    encoder_output = add_model_call(lambda source: dict(encode(source)), source)

    def add_search(search_class: type[GreedySearch], search_config: SearchConfig) -> FinishedHypotheses:
        logits_processor = model.create_logits_processor(getattr(config, "no_repeat_phrase_size", None))
        search = search_class(model.decoder, model.lm_head, config, logits_processor)

        def decode_until_any_finishes(loop_state: Any) -> Any:
            sources, state, results = loop_state
            state = builder.add_loop(
                lambda state: add_step_call(search.decode_step, sources, state, search_config),
                state,
                lambda state: state.done.float().max() < 1,
            )
            return builder.add_call(search.remove_finished, sources, state, results, search_config)

        initial_state = add_model_call(
            lambda fields, search_config: search.initialize_state(EncoderOutput(**fields), search_config),
            encoder_output,
            search_config,
        )
        _, _, results = builder.add_loop(
            decode_until_any_finishes,
            initial_state,
            lambda loop_state: torch.as_tensor(loop_state[0].rows.shape[0]) > 0,
        )
        return builder.add_call(
            lambda results, count: FinishedHypotheses(*(field[:, :count] for field in results)), results, sequence_count
        )

    results = builder.add_branch(
        builder.add_call(lambda num_beams: num_beams > 1, num_beams),
        partial(add_search, BeamSearch, SearchConfig(num_beams, max_length, length_penalty)),
        partial(add_search, GreedySearch, SearchConfig(1, max_length, length_penalty)),
    )
    return builder.build_model(sequences=results.tokens, scores=results.scores)
