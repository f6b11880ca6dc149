import pytest

from codewave.config import Folders, Settings
from codewave.project.saving import save_settings
from codewave.project.written import read_toml
from codewave.tui.setup.offers import ModelOffer, ModelOffers


@pytest.mark.parametrize(("url", "wire"), [("http://old/v1", "responses"), ("http://new/v1", None)])
def test_a_saved_wire_does_not_follow_to_another_server(project, url, wire):
    folders, saved = (
        Folders.of(project),
        {"model": "openai:a", "base_url": "http://old/v1", "wire": "responses"},
    )
    save_settings(folders, saved)
    offers, offer = ModelOffers(folders, Settings(**saved)), ModelOffer("openai", url)
    assert offers.choice(offer).wire == (wire or "chat")
    offers.save_model(offer, "b")
    assert read_toml(folders.settings / "config.toml").get("wire") == wire
