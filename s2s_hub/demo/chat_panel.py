"""The chat of a task whose input is a conversation."""

import html
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import gradio as gr

from s2s_hub.demo import rendering
from s2s_hub.demo.events import HIDDEN_API_OPTIONS, SERIAL_EVENT_OPTIONS, UI_EVENT_OPTIONS
from s2s_hub.demo.input_widgets import MAX_TEXT_CHARACTERS, MAX_TURNS
from s2s_hub.demo.model_wrapper import DemoModel
from s2s_hub.demo.search_controls import SearchControls
from s2s_hub.errors import UserError

# It runs in the browser, so that clearing the field cannot erase what is typed next. Over-long text stays in it.
_TAKE_MESSAGE_JS = f"(text) => [[...(text ?? '')].length > {MAX_TEXT_CHARACTERS} ? text : '', text]"


@dataclass
class _Exchange:
    message: str
    reply: str | None = None
    is_pending: bool = True


@dataclass
class _Chat:
    """One session's conversation with one model. Handlers mutate it, and always render its current state."""

    exchanges: deque[_Exchange] = field(default_factory=lambda: deque(maxlen=MAX_TURNS))
    notes_html: str = ""

    def render(self) -> tuple[list[dict[str, str]], str]:
        # A Chatbot renders its messages as HTML even with `render_markdown=False`.
        messages = _to_messages(list(self.exchanges))
        return [message | {"content": html.escape(message["content"])} for message in messages], self.notes_html


def add_chat(models: Sequence[DemoModel]) -> list[SearchControls]:
    """Add one message field, and a window and search controls for each model."""
    plain_text_options = {"render_markdown": False, "latex_delimiters": [], "allow_tags": False, "buttons": []}
    outputs, all_controls = [], []
    with gr.Row():
        for model in models:
            with gr.Column():
                outputs.append([gr.Chatbot(label=model.name, height=380, **plain_text_options), gr.HTML(padding=False)])
    message_field, message = models[0].input_widget.create_field(), gr.Textbox(visible="hidden")
    models[0].input_widget.add_examples(message_field, [model.examples for model in models])
    taken = message_field.submit(None, message_field, [message_field, message], js=_TAKE_MESSAGE_JS)
    with gr.Row():
        for model, (chatbot, notes) in zip(models, outputs, strict=True):
            with gr.Column():
                controls, chat = SearchControls(model), gr.State(_Chat())  # Gradio copies the state for each session.
            all_controls.append(controls)
            queued = taken.then(
                partial(_queue_message, model),
                [chat, message],
                [chatbot, notes],
                trigger_mode="multiple",
                **UI_EVENT_OPTIONS | {"concurrency_limit": 1},
            )
            queued.then(
                partial(_stream_reply, model, controls),
                [chat, *controls.components],
                [chatbot, notes],
                api_name="stream_reply",
                trigger_mode="multiple",
                preprocess=False,
                **SERIAL_EVENT_OPTIONS | HIDDEN_API_OPTIONS,
            )
            chatbot.clear(_clear_chat, chat, [chatbot, notes], **UI_EVENT_OPTIONS)
    return all_controls


def _queue_message(model: DemoModel, chat: _Chat, text: str | None) -> Any:
    if text and text.strip():
        try:
            model.input_widget.parse([{"role": "user", "content": text}])
            chat.exchanges.append(_Exchange(text))
        except UserError as error:
            chat.notes_html = rendering.render_error(error)
    return chat.render()


def _stream_reply(model: DemoModel, controls: SearchControls, chat: _Chat, *control_values: Any) -> Iterator[Any]:
    """Answer the pending messages in order. The serial queue runs one call at a time."""
    exchanges = chat.exchanges
    while exchanges is chat.exchanges and (
        exchange := next((item for item in list(exchanges) if item.is_pending), None)
    ):
        exchange.is_pending = False
        answered = [item for item in list(exchanges) if item.reply is not None]
        try:
            for prediction in model.stream(
                _to_messages([*answered, exchange]), **controls.get_options(*control_values)
            ):
                if exchanges is not chat.exchanges:  # The chat has been cleared.
                    break
                exchange.reply, chat.notes_html = str(prediction.output), rendering.render_notes(prediction)
                yield chat.render()
        except UserError as error:
            chat.notes_html = rendering.render_error(error)
    yield chat.render()


def _clear_chat(chat: _Chat) -> Any:
    chat.exchanges, chat.notes_html = deque(maxlen=MAX_TURNS), ""
    return chat.render()


def _to_messages(exchanges: Sequence[_Exchange]) -> list[dict[str, str]]:
    return [
        {"role": role, "content": text}
        for exchange in exchanges
        for role, text in (("user", exchange.message), ("assistant", exchange.reply))
        if text is not None
    ]
