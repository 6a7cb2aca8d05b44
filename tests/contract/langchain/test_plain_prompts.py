"""A question goes to a model through the agent's own client, whichever library that is of."""

import openai
import pytest
import smolagents
from langchain_openai import ChatOpenAI

from forkpoint.errors import InvalidError
from forkpoint.integrations import plain_prompts
from forkpoint.store.calls import Tokens
from tests.support.openai_stand_in import StandIn, text_of

CLIENTS = {
    "langchain": lambda url: ChatOpenAI(model="own-langchain", base_url=url, api_key="k"),
    "smolagents": lambda url: smolagents.OpenAIServerModel("own-smolagents", api_base=url, api_key="k"),
    "sdk": lambda url: openai.OpenAI(base_url=url, api_key="k"),
}


@pytest.mark.parametrize("library", CLIENTS)
def test_the_runs_model_or_another_is_asked_through_the_agents_client(library):
    with StandIn() as server:
        client, own = CLIENTS[library](server.url), f"own-{library}"
        for name in (None, "another"):
            model = plain_prompts.find(name, None, [[own, "http://127.0.0.1"]], "langgraph", [client])
            assert model.ask("Judge.", "This.") == ("You said: This.", Tokens(11, 7))
            assert (model.name, model.provider) == (name or own, "http://127.0.0.1")
        assert [it["model"] for it in server.requests] == [own, "another"]
        assert list(map(text_of, server.requests[1]["messages"])) == ["Judge.", "This."]
        with pytest.raises(InvalidError, match="no client for elsewhere"):
            plain_prompts.find(None, None, [["elsewhere", "https://models.example"]], "langgraph", [client])
