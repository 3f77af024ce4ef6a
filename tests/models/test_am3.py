import math

import pytest
import torch

from egosense.models.am3 import Am3, Am3Config

EXAMPLES = torch.tensor([[1.0, 0.0]])
WORDS = torch.tensor([[0.0, 1.0]])


def plain_am3(h):
    am3 = Am3(Am3Config(), words_width=2, width=2).eval()
    am3.ground(torch.eye(2))
    am3.start_mixing_at(h)
    return am3


def mixed(am3, shots):
    return am3(EXAMPLES, WORDS, torch.tensor([shots]))[0].tolist()


def test_one_example_is_mixed_by_the_sigmoid_of_h():
    assert mixed(plain_am3(math.log(3)), 1.0) == pytest.approx([0.75, 0.25])


def test_no_example_leaves_the_words():
    assert mixed(plain_am3(5), 0.0) == pytest.approx([0, 1])


def test_an_h_of_zero_is_the_fixed_rule():
    assert mixed(plain_am3(0), 4.0) == pytest.approx([4 / 5, 1 / 5])


@pytest.mark.parametrize(
    ("seen", "follows"),
    [("w", {"words"}), ("e", {"words"}), ("p", {"examples"}), ("wq", {"words", "queries"})],
)
def test_h_follows_only_its_chosen_input(seen, follows):
    torch.manual_seed(0)
    am3 = Am3(Am3Config(mixing_input=seen), words_width=6, width=4).eval()
    answers = []
    am3.h.register_forward_hook(lambda _module, _inputs, output: answers.append(output))
    given = {
        "examples": torch.randn(2, 4),
        "words": torch.randn(2, 6),
        "queries": torch.randn(3, 4),
    }
    for name in (None, *given):
        inputs = {key: -value if key == name else value for key, value in given.items()}
        am3(inputs["examples"], inputs["words"], torch.ones(2), inputs["queries"])
    changed = {name for name, h in zip(given, answers[1:], strict=True) if not h.equal(answers[0])}
    assert changed == follows
