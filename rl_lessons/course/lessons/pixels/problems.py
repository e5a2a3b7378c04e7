"""Graded problems on convolutions, and on a network's input."""

from rl_lessons.course.catalogue import find
from rl_lessons.course.kit.problems import Problem, Twist

_FIRST = "    _, height, width"
_SCALED = "    return channels"

PROBLEMS = (
    Problem(
        find("convolve"),
        repair=True,
        twists=(
            Twist(
                "Pad the image. First give every channel a border, one pixel wide, of the number "
                "$fill. The kernel then slides over this larger image.",
                {
                    _FIRST: "    image = torch.nn.functional.pad(image, [1] * 4, value=$fill)\n"
                    + _FIRST
                },
                {"fill": (0.2, 3.0)},
            ),
            Twist(
                "Add a leaky ReLU. Each sum that is negative is multiplied by $slope.",
                {
                    "    return torch.stack(rows)": "    sums = torch.stack(rows)\n"
                    "    return torch.where(sums < 0, $slope * sums, sums)"
                },
                {"slope": (0.05, 0.8)},
            ),
            Twist(
                "Take out some of the background. First, subtract from each channel of the image "
                "$share times that channel's own mean.",
                {
                    _FIRST: "    image = image - $share * image.mean((1, 2), keepdim=True)\n"
                    + _FIRST
                },
                {"share": (0.2, 0.9)},
            ),
        ),
        mistakes={
            "kernel_flipped": {"patch * kernel": "patch * kernel.flip(1, 2)"},
            "stride_ignored": {"    rows = []": "    rows, stride = [], 1"},
            "one_channel_only": {
                "image[:, top": "image[:1, top",
                "    size = ": "    kernel = kernel[:1]\n    size = ",
            },
            "products_averaged": {".sum() for": ".mean() for"},
        },
    ),
    Problem(
        find("network_input"),
        twists=(
            Twist(
                "Centre the input. After the division, subtract $mean from every number.",
                {"/ 255": "/ 255 - $mean"},
                {"mean": (0.2, 0.8)},
            ),
            Twist(
                "Fade the past. The last frame is the newest, and stays as it is. Each other frame "
                "is multiplied by $fade once for every frame after it.",
                {
                    "    colours_first = ": "    ages = torch.arange(stacks.shape[1]).flip(0)\n"
                    "    stacks = stacks * $fade ** ages[:, None, None, None]\n"
                    "    colours_first = "
                },
                {"fade": (0.3, 0.9)},
            ),
            Twist(
                "Cut the glare. Before the division, any number above $cap is lowered to $cap.",
                {_SCALED: "    channels = channels.clamp(max=$cap)\n" + _SCALED},
                {"cap": (60.0, 220.0)},
            ),
        ),
        mistakes={
            "reshaped_not_permuted": {
                "colours_first.flatten(1, 2)": "stacks.reshape(colours_first.flatten(1, 2).shape)"
            },
            "not_scaled": {"return channels /": "return 255.0 * channels /"},
            "colours_before_frames": {"0, 1, 4, 2, 3": "0, 4, 1, 2, 3"},
        },
    ),
)
