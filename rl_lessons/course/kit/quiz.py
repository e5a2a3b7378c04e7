"""A question to commit to before reading on."""

from collections.abc import Mapping

from ...drawing.outputs import Page, folded


class Right(str):
    """Marks the right one among a quiz's choices."""


def quiz(question: str, choices: Mapping[str, str]) -> Page:
    """Each choice unfolds into its own explanation. It needs no kernel, so it works when saved."""
    verdicts = {text: "Yes" if isinstance(text, Right) else "No" for text in choices}
    if list(verdicts.values()).count("Yes") != 1:
        raise ValueError(f"Mark exactly one of the choices with Right(...): {list(choices)}.")
    answers = (
        folded(f"<b>{letter}.</b> {text}", f"> **{verdicts[text]}.** {why}")
        for letter, (text, why) in zip("ABCDEFGH", choices.items(), strict=False)
    )
    page = f"{question}\n\n*Decide first, then click your answer.*\n\n" + "\n".join(answers)
    return Page(page, summary=question)
