"""The providers' own clients, used straight from a node, make model calls like any other."""

import pytest
import sdk_calls

from tests.support.product import replace
from tests.support.providers_stand_in import Providers
from tests.support.world import seen, whole, with_result


@pytest.mark.parametrize("sdk", sdk_calls.SDKS)
def test_it_is_recorded_with_its_prompt_and_tokens_and_replayed_in_its_chunks(script, sdk):
    with Providers() as server:
        bare, sent = sdk_calls.SDKS[sdk](server.url), server.take()
        run = script(f"import sdk_calls; out = sdk_calls.with_{sdk}(server)", server=server.url)
        assert seen(run) == [bare] and server.take() == sent
        assert [(it["kind"], it["input_tokens"], it["output_tokens"]) for it in run.calls()] == [
            ("model", 11, 7)
        ] * len(sent)
        first = whole(run)
        assert first["request"]["messages"][-1]["role"] == "user" and first["result"]["content"] == "Hello there"
        edited = with_result(run, 1, replace("/content", "Edited"), models="strict")
        whole_reply, streamed, *rest = seen(edited)[0]
        assert (whole_reply, "".join(streamed), rest) == (bare[0], "Edited", bare[2:]) and server.take() == []
