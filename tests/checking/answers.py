"""For writing a right answer in another way."""

import torch


def in_float32(answer):
    def single(x):
        return x.float() if torch.is_tensor(x) and x.is_floating_point() else x

    return lambda *args, **keywords: answer(*map(single, args), **keywords)
