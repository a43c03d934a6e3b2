"""The real model. Nothing here is scripted."""

import re

import anyio
import pytest

from streamhooks import Client, ConfigError, Guard, LimitError, Tool, collect
from streamhooks.providers.local import DEFAULT_MODEL
from tests.support.command import streamhooks
from tests.support.runs import plugin, watch
from tests.support.shared import ROOT

pytestmark = pytest.mark.model

HELLO = "Write a Python script that says hello world."


@pytest.fixture(scope="module")
def client():
    return Client(DEFAULT_MODEL, autoload=False)


@pytest.fixture
def forward_passes(monkeypatch):
    from streamhooks.providers.local_model import LocalModel

    passes, forward = [], LocalModel.forward
    monkeypatch.setattr(LocalModel, "forward", lambda *args: passes.append(1) or forward(*args))
    return passes


def test_the_demo():
    prompt = "How do I download a web page in Python? Show code."
    code, out, err = streamhooks("run", prompt, "-r", ROOT / "examples/rules", "--max-tokens", 40)
    assert code == 0, err
    assert "[aborted] rules: rule stdlib-only\n[correction] Use the urllib module.\n" in err
    assert "import urllib" in out
    assert not re.search(r"\brequests\b", out)


async def test_abort_and_retry(client, forward_passes):
    guard = Guard(r"\bprint\(", correction="Use logging.info() to show the message.")
    seen = await watch(client.with_options(plugins=[guard]).stream(HELLO, max_tokens=40))
    assert (seen.result.error, seen.result.retries) == (None, 1)
    assert "print(" not in seen.shown()
    assert "logging" in seen.result.text
    assert seen.result.usage.output_tokens == len(forward_passes) < 80


async def test_it_writes_what_transformers_itself_generates(client):
    prompt = "Repeat exactly: \u4f60\u597d \U0001f600"
    result = await client.run(prompt, max_tokens=12)
    model = client.provider._loaded
    inputs = model.tokenizer.apply_chat_template(
        [{"role": "user", "content": prompt}], add_generation_prompt=True, return_tensors="pt"
    )
    tokens = model.network.generate(**inputs, max_new_tokens=12)[0, result.usage.input_tokens :]
    assert result.text == model.tokenizer.decode(tokens, skip_special_tokens=True)
    assert result.usage.output_tokens == len(tokens)


def test_it_stops_with_the_stream_and_leaves_the_event_loop_free(client, forward_passes, backend):
    ticks = []

    async def tick():
        while True:
            ticks.append(len(forward_passes))
            await anyio.sleep(0.001)

    async def main():
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(tick)
            async with client.stream_text(HELLO) as run:
                for _ in range(3):
                    await anext(run)
            await anyio.sleep(0.3)
            tasks.cancel_scope.cancel()

    anyio.run(main, backend=backend)
    assert len(forward_passes) == 3
    assert {1, 2} <= set(ticks)


async def test_prefill_stop_sequences_and_finish_reasons(client):
    question = {"role": "user", "content": "What is the capital of France?"}
    begun = {"role": "assistant", "content": "The capital of France is "}
    stopped = await client.run([question, begun], stop="is.")
    assert (stopped.text, stopped.finish_reason) == ("Par", "stop")
    assert (await client.run([question], max_tokens=2)).finish_reason == "length"
    assert (await client.run("Say only: yes", max_tokens=200)).finish_reason == "stop"


async def test_sampling_follows_the_seed(client):
    options = {
        "temperature": 1.5,
        "top_k": 50,
        "top_p": 0.95,
        "frequency_penalty": 1,
        "max_tokens": 6,
    }
    texts = [(await client.run("Tell a story.", seed=seed, **options)).text for seed in (1, 1, 2)]
    assert texts[0] == texts[1] != texts[2]


async def test_a_folder(client):
    from huggingface_hub import try_to_load_from_cache

    expected = await client.run(HELLO, max_tokens=3)
    config = try_to_load_from_cache(client.provider.model, "config.json")
    folder = Client(f"local:{config.removesuffix('config.json')}")
    assert (await folder.run(HELLO, max_tokens=3)).text == expected.text


async def test_what_it_cannot_do(client):
    assert isinstance((await collect(client.stream("word " * 9000))).error, LimitError)
    with pytest.raises(ConfigError, match="takes no tools"):
        await client.run("Hi", tools=[Tool(name="f")])
    with pytest.raises(ConfigError, match="no model folder"):
        await Client("local:./nowhere").run("Hi")


async def test_it_avoids_a_string_in_any_tokens_and_counts_what_it_took_back(
    client, forward_passes
):
    prompt = "What is the capital of France?"
    plain = await client.run(prompt, max_tokens=16)
    assert "capital of Fr" in plain.text
    bans = plugin(
        stream_request=lambda request: request.model_copy(update={"avoid": ("tal of Fr",)})
    )
    forward_passes.clear()
    result = await client.with_options(plugins=[bans]).run(prompt, max_tokens=16)
    assert "tal of Fr" not in result.text
    assert result.text.startswith(plain.text.partition(" capital")[0])
    assert result.usage.output_tokens == len(forward_passes)
