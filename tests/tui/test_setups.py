from hypothesis import given, settings, strategies as st
from rich.cells import cell_len

from flowdeck.engine.journal.setup import brief_values
from flowdeck.tui.shared.setups import MODEL, setup_labels

LONG = "You are a careful assistant who sorts the tickets of a help desk. " * 5


def test_two_models_and_two_long_prompts_are_told_apart_in_little_room():
    setups = [
        {MODEL: f"ollama/smollm2:{size}", "audience=": "operators", "prompt=": brief_values({"p": prompt})["p"]}
        for size in ("360m", "1.7b")
        for prompt in (LONG + "Be brief.", LONG + "Explain.")
    ]
    for width in (18, 26, 40, 80):
        labels = setup_labels(setups, width)
        assert len(set(labels)) == 4, labels
        assert "360m" in labels[0] and "1.7b" in labels[3], labels
    assert "brief" in labels[0] and "Explain" in labels[1]


def test_what_all_have_in_common_gives_way_first():
    setups = [{MODEL: "openai/gpt-5", "tone=": f"Answer in a {tone} way"} for tone in ("formal", "casual")]
    assert setup_labels(setups, 60)[0] == "openai/gpt-5 tone=Answer in a formal way"
    assert setup_labels(setups, 33)[0] == "gpt-5 tone=Answer in a formal way"
    assert setup_labels(setups, 16) == ["tone=…formal way", "tone=…casual way"]


def test_a_provider_stays_where_it_is_the_difference():
    assert setup_labels([{MODEL: "groq/llama-3.3-70b"}, {MODEL: "ollama/llama-3.3-70b"}], 12) == [
        "groq/llama-…",
        "ollama/llam…",
    ]


@settings(max_examples=60)
@given(
    st.lists(st.dictionaries(st.sampled_from([MODEL, "a=", "名="]), st.text("ab /名\n\x1b")), max_size=4),
    st.integers(1, 30),
)
def test_a_label_is_one_printable_line_that_fits(setups, width):
    assert all(label.isprintable() and cell_len(label) <= width for label in setup_labels(setups, width))
