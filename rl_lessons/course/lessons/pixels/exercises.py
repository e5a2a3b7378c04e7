"""The lesson's exercises: solutions, cases and known mistakes."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from rl_lessons.checking.records import Answer, Case, Exercise, Mistake, floats


def convolve(image: Tensor, kernel: Tensor, stride: int) -> Tensor:
    _, height, width = image.shape
    size = kernel.shape[-1]
    rows = []
    for top in range(0, height - size + 1, stride):
        lefts = range(0, width - size + 1, stride)
        patches = [image[:, top : top + size, left : left + size] for left in lefts]
        rows.append(torch.stack([(patch * kernel).sum() for patch in patches]))
    return torch.stack(rows)


def network_input(stacks: Tensor) -> Tensor:
    colours_first = stacks.permute(0, 1, 4, 2, 3)
    channels = colours_first.flatten(1, 2)
    return channels / 255


def stack_at(frames: Tensor, starts: Tensor, t: int, k: int) -> Tensor:
    first = t
    while not starts[first]:
        first -= 1
    steps = [max(step, first) for step in range(t - k + 1, t + 1)]
    return frames[steps]


def _convolve_cases(rng: np.random.Generator) -> Iterator[Case]:
    image, kernel = floats([[[1, 2, 3], [4, 5, 6], [7, 8, 9]]]), floats([[[1, 0], [0, -1]]])
    yield Case({"image": image, "kernel": kernel, "stride": 1})
    for channels, height, width, size, stride in (
        (2, 2, 2, 2, 1), (2, 4, 5, 3, 1), (1, 4, 6, 2, 2), (3, 7, 6, 3, 2), (2, 5, 8, 1, 3),
    ):  # fmt: skip
        image = floats(rng.integers(-4, 10, (channels, height, width)))
        kernel = floats(rng.integers(-3, 5, (channels, size, size)))
        edge = "a kernel as large as the image" if size == height else ""
        yield Case({"image": image, "kernel": kernel, "stride": stride}, edge=edge)


def _input_cases(rng: np.random.Generator) -> Iterator[Case]:
    for shape in (
        (1, 1, 2, 2, 3),
        (1, 2, 1, 1, 2),
        (1, 2, 2, 2, 3),
        (2, 2, 3, 4, 3),
        (3, 4, 2, 3, 1),
    ):
        yield Case({"stacks": torch.tensor(rng.integers(256, size=shape), dtype=torch.uint8)})
    dim = torch.tensor(rng.integers(40, size=(2, 3, 4, 2, 2)), dtype=torch.uint8)
    yield Case({"stacks": dim}, edge="a dark picture, with no bright pixel")


def _stack_cases(rng: np.random.Generator) -> Iterator[Case]:
    frames = (10 * torch.arange(1, 10)[:, None, None] + torch.arange(2)).to(torch.uint8)
    starts = torch.tensor([1, 0, 0, 0, 0, 1, 1, 0, 0]).bool()
    for t, k in ((3, 2), (4, 4), (2, 1), (8, 4), (7, 3), (6, 2), (5, 3), (1, 4), (0, 2), (8, 3)):
        yield Case({"frames": frames, "starts": starts, "t": t, "k": k})


def _stride_only_in_the_shape(image: Tensor, kernel: Tensor, stride: int) -> Tensor:
    rows, columns = convolve(image, kernel, stride).shape
    return convolve(image, kernel, 1)[:rows, :columns]


def _steps(choose: Callable[[int, int, int], list[int]]) -> Answer:
    """A stack of the steps `choose(first, t, k)`, given the episode's first step."""

    def wrong(frames: Tensor, starts: Tensor, t: int, k: int) -> Tensor:
        return frames[choose(int(starts[: t + 1].nonzero().max()), t, k)]

    return wrong


def _zero_padded(frames: Tensor, starts: Tensor, t: int, k: int) -> Tensor:
    stack, first = stack_at(frames, starts, t, k), int(starts[: t + 1].nonzero().max())
    stack[: max(first - (t - k + 1), 0)] = 0
    return stack


EXERCISES = (
    Exercise(
        name="convolve",
        prompt="Slide `kernel`, a tensor `[channels, size, size]`, over `image`, `[channels, "
        "height, width]`. Start in the top left corner, and move `stride` pixels at a time, across "
        "and down, to every such place where the kernel lies wholly inside the image. At each, "
        "multiply the kernel by the patch under it, element by element, and add up the products of "
        "all the channels. Return these sums as a tensor `[rows, columns]`.",
        solution=convolve,
        cases=_convolve_cases,
        hints=(
            "Two loops will do: one over the patch's top row, and one over its left column.",
            "A patch is `image[:, top : top + size, left : left + size]`.",
            "The last `top` that fits is `height - size`, and `range` stops before its end.",
        ),
        mistakes=(
            Mistake(
                "kernel_flipped",
                "The kernel is turned upside down and back to front, as in signal processing. "
                "Neural networks leave it as it is.",
                "nothing, if the kernel is learned. One that is given detects the opposite motion.",
                (lambda image, kernel, stride: convolve(image, kernel.flip(1, 2), stride),),
                hint="Which pixel of a patch meets the kernel's top left weight?",
                kind="convention",
            ),
            Mistake(
                "stride_ignored",
                "The kernel moves one pixel at a time, whatever the stride.",
                "the feature maps never shrink, or they cover only a corner of the picture.",
                (
                    lambda image, kernel, stride: convolve(image, kernel, 1),
                    _stride_only_in_the_shape,
                ),
                hint="With a stride of 2, in which column does your second patch begin?",
            ),
            Mistake(
                "last_place_missed",
                "The loops stop one place early, so the kernel never reaches the last row and "
                "column.",
                "the agent is blind along two edges of the screen.",
                (
                    lambda image, kernel, stride: convolve(image[:, :-1, :-1], kernel, stride),
                    lambda image, kernel, stride: convolve(image, kernel, stride)[:-1, :-1],
                ),
                hint="In how many places does a kernel of 2 fit in a row of 3?",
            ),
            Mistake(
                "one_channel_only",
                "Only the first channel is used.",
                "the agent sees one colour of one frame, and no motion.",
                (lambda image, kernel, stride: convolve(image[:1], kernel[:1], stride),),
                hint="Change the image's second channel. Does the result change?",
            ),
            Mistake(
                "products_averaged",
                "The products are averaged, where they should be added.",
                "signals shrink in every layer.",
                (lambda image, kernel, stride: convolve(image, kernel, stride) / kernel.numel(),),
                hint="Divide the expected result by yours.",
            ),
        ),
    ),
    Exercise(
        name="network_input",
        prompt="`stacks` is a uint8 tensor `[batch, frames, height, width, colours]`. Return the "
        "floats that a convolution takes, `[batch, frames * colours, height, width]`, with every "
        "number divided by 255. The channels are all the colours of the first frame, then all "
        "those of the second, and so on.",
        solution=network_input,
        cases=_input_cases,
        hints=(
            "First move the colours next to the frames. `permute` takes the old axes' numbers in "
            "their new order.",
            "Two axes that are next to each other can safely be merged, by `flatten` or `reshape`.",
        ),
        mistakes=(
            Mistake(
                "reshaped_not_permuted",
                "`reshape` gives the right shape, but leaves the numbers in their old order, so "
                "each channel is a mixture of colours and places.",
                "a convolutional network learns slowly or not at all, and an MLP does not mind.",
                (lambda stacks: stacks.reshape(network_input(stacks).shape) / 255,),
                hint="Is your first channel the first colour of the first frame, and nothing else?",
            ),
            Mistake(
                "not_scaled",
                "The numbers still run up to 255.",
                "the first values and gradients are huge, and learning is slow or stops.",
                (lambda stacks: stacks.permute(0, 1, 4, 2, 3).flatten(1, 2).float(),),
                hint="What is the largest number in your result?",
            ),
            Mistake(
                "height_and_width_swapped",
                "Swapping the colours with the height leaves the width before the height.",
                "nothing on square pictures, until weights from elsewhere are loaded.",
                (lambda stacks: network_input(stacks).mT,),
                hint="Try a picture that is not square.",
            ),
            Mistake(
                "colours_before_frames",
                "The channels are sorted by colour first, and then by frame.",
                "nothing, as long as acting and learning use the same order.",
                (lambda stacks: stacks.permute(0, 4, 1, 2, 3).flatten(1, 2) / 255,),
                hint="Which frame does your second channel come from?",
                kind="convention",
            ),
            Mistake(
                "scaled_by_the_brightest",
                "The divisor is the batch's largest number, so it changes from batch to batch.",
                "the same picture looks different when acting and when learning.",
                (lambda stacks: network_input(stacks) * 255 / stacks.max(),),
                hint="Should a dark picture stay dark?",
            ),
        ),
    ),
    Exercise(
        name="stack_at",
        prompt="`frames[i]` is the frame of step i, and `starts[i]` is True if it is the first of "
        "an episode, as `starts[0]` always is. Return the stack that the agent saw at step `t`: a "
        "tensor of the `k` frames up to and with that one, oldest first. Where that would reach "
        "back before the first frame of `t`'s episode, repeat that first frame instead.",
        solution=stack_at,
        cases=_stack_cases,
        hints=(
            "Walk back from `t` until you find the step at which its episode began.",
            "Make a list of `k` step numbers, none of them below that one. `frames[steps]` is then "
            "the stack.",
        ),
        mistakes=(
            Mistake(
                "crosses_episodes",
                "The stack reaches back into the episode before.",
                "the agent learns from jumps that it never sees when it acts.",
                (
                    _steps(lambda _, t, k: [max(i, 0) for i in range(t - k + 1, t + 1)]),
                    _steps(lambda _, t, k: list(range(t - k + 1, t + 1))),
                ),
                hint="What did the agent see at the first step of the second episode?",
            ),
            Mistake(
                "newest_first",
                "The frames are in reverse order.",
                "everything moves backwards in replay, so the agent acts the wrong way round.",
                (lambda frames, starts, t, k: stack_at(frames, starts, t, k).flip(0),),
                hint="Where in your stack is `frames[t]`?",
            ),
            Mistake(
                "one_step_late",
                "The stack ends just before step `t`, and leaves out its frame.",
                "the agent learns to act on the picture of a step ago.",
                (_steps(lambda first, t, k: [max(i, first) for i in range(t - k, t)]),),
                hint="With `k` = 1, which frame should you get?",
            ),
            Mistake(
                "padded_with_zeros",
                "Black frames stand in for those before the episode began.",
                "nothing, as long as the stacks that the agent acts on are padded in the same way.",
                (_zero_padded,),
                hint="What should fill a stack at an episode's first step?",
                kind="convention",
            ),
        ),
    ),
)
