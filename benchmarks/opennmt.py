"""Trains OpenNMT-py's LSTM or a Transformer of its size, and times OpenNMT-py and CTranslate2.

It runs in the peers' own environment, and prints one JSON object. The LSTM's settings are the best that were result for
two cores. As for s2s-hub, the training time covers start-up and the vocabulary. CTranslate2 runs no recurrent model,
so it is timed on the Transformer, excluding tokenization.
"""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import sacrebleu
import sentencepiece

from measure import measure_speed, run_command

COMMON_OPTIONS = {
    "hidden_size": 256,
    "word_vec_size": 256,
    **dict.fromkeys(("share_vocab", "share_embeddings", "share_decoder_embeddings"), True),
    "batch_size": 1024,
    "batch_type": "tokens",
    "normalization": "tokens",
    "bucket_size": 32768,
    "num_workers": 0,
    "optim": "adam",
    "learning_rate_decay": 0.5,
    "max_grad_norm": 1,
    "label_smoothing": 0.1,
    "seed": 1,
}
MODELS = {
    "lstm": {
        "train_steps": 2200,
        "encoder_type": "brnn",
        "decoder_type": "rnn",
        "rnn_type": "LSTM",
        "layers": 1,
        "global_attention": "mlp",
        "input_feed": 1,
        "dropout": [0.2],
        "learning_rate": 0.005,
    },
    "transformer": {
        "train_steps": 1500,
        **dict.fromkeys(("encoder_type", "decoder_type"), "transformer"),
        "layers": 2,
        "heads": 4,
        "transformer_ff": 1024,
        "position_encoding": True,
        "self_attn_type": "scaled-dot",
        **dict.fromkeys(("dropout", "attention_dropout"), (0.1,)),
        "param_init": 0,
        "param_init_glorot": True,
        "adam_beta2": 0.98,
        "learning_rate": 0.001,
    },
}
_BATCH_SIZE = 64


def run_program(program: str, *flags: object) -> None:
    run_command(Path(sys.executable).with_name(program), *flags)


def get_checkpoint_name(model: str) -> str:
    return f"{model}_step_{MODELS[model]['train_steps']}.pt"


def train(model: str, corpus: Path) -> dict[str, float]:
    start_time = time.perf_counter()
    source, target = str(corpus / "train.en"), str(corpus / "train.de")
    trainer_options = {"model_type": "bpe", "vocab_size": 6000, "character_coverage": 1.0, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(input=[source, target], model_prefix="subwords", **trainer_options)
    subwords = sentencepiece.SentencePieceProcessor("subwords.model")
    token_ids = range(3, len(subwords))  # OpenNMT-py adds special tokens of its own.
    Path("vocabulary").write_text("".join(f"{subwords.id_to_piece(index)}\t1\n" for index in token_ids), "utf-8")
    steps = MODELS[model]["train_steps"]
    settings = {
        "data": {"multi30k": {"path_src": source, "path_tgt": target}},
        "transforms": ["sentencepiece"],
        **dict.fromkeys(("src_subword_model", "tgt_subword_model"), "subwords.model"),
        "src_vocab": "vocabulary",
        "save_model": model,
        "save_checkpoint_steps": steps,
        "start_decay_steps": round(0.64 * steps),
        "decay_steps": round(0.09 * steps),
    }
    Path("settings.yaml").write_text(json.dumps(COMMON_OPTIONS | MODELS[model] | settings))
    run_program("onmt_train", "-config", "settings.yaml")
    return {"seconds": round(time.perf_counter() - start_time, 1)}


def load_opennmt(model: str, num_beams: int) -> Callable[[list[list[str]]], list[list[str]]]:
    from onmt.inference_engine import InferenceEnginePY
    from onmt.opts import translate_opts
    from onmt.utils.parse import ArgumentParser

    parser = ArgumentParser()
    translate_opts(parser)
    flags = (
        f"-model {get_checkpoint_name(model)} -src - -beam_size {num_beams} -batch_size {_BATCH_SIZE} -max_length 100"
    )
    options = parser.parse_args(flags.split())
    ArgumentParser.validate_translate_opts(options)
    ArgumentParser._get_all_transform_translate(options)
    engine = InferenceEnginePY(options)
    return lambda sources: [best[0].split() for best in engine.infer_list(list(map(" ".join, sources)))[1]]


def load_ctranslate2(model: str, num_beams: int) -> Callable[[list[list[str]]], list[list[str]]]:
    from ctranslate2 import Translator

    if not Path("converted").is_dir():
        flags = ("--model_path", get_checkpoint_name(model), "--output_dir", "converted", "--unsafe_deserialization")
        run_program("ct2-opennmt-py-converter", *flags)
    translator = Translator("converted", compute_type="int8", inter_threads=2, intra_threads=1)
    translate = partial(translator.translate_batch, beam_size=num_beams, max_batch_size=_BATCH_SIZE)
    return lambda sources: [result.hypotheses[0] for result in translate(sources)]


def decode(model: str, corpus: Path) -> dict[str, float]:
    subwords = sentencepiece.SentencePieceProcessor("subwords.model")
    texts, references = ((corpus / f"test.{side}").read_text("utf-8").splitlines() for side in ("en", "de"))
    sources, results = subwords.encode(texts, out_type=str), {}
    for num_beams in (1, 5):
        translate = (load_opennmt if model == "lstm" else load_ctranslate2)(model, num_beams)
        results |= {f"{name}_{num_beams}": value for name, value in measure_speed(translate, sources).items()}
    outputs = subwords.decode(translate(sources))
    return results | {"bleu": round(sacrebleu.corpus_bleu(outputs, [references]).score, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=("train", "decode"))
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work_directory", type=Path)
    arguments = parser.parse_args()
    corpus = arguments.corpus.resolve()
    arguments.work.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.work)
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # The checkpoint, written by this script, is a pickle.
    print(json.dumps((train if arguments.job == "train" else decode)(arguments.model, corpus)))


if __name__ == "__main__":
    main()
