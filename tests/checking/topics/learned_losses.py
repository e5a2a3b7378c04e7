import numpy as np
import torch

import rl_lessons as rl


def stacked(q1, q2, action, noise, limit):
    action = torch.clip(action + torch.clip(noise, -limit, limit), -1, 1)
    return torch.stack([q(action) for q in (q1, q2)]).amin(0)


def in_numpy(q1, q2, action, noise, limit):
    action = np.clip(np.asarray(action) + np.clip(np.asarray(noise), -limit, limit), -1, 1)
    return np.minimum(q1(action), q2(action))


def selected(q1, q2, action, noise, limit):
    action = action + torch.where(noise.abs() > limit, limit * noise.sign(), noise)
    action = action / action.abs().clamp(min=1)
    return torch.where(q1(action) < q2(action), q1(action), q2(action))


def two_steps(weights, own, auxiliary, judge, lr):
    old, new = (rl.sgd_step(weights, loss, lr) for loss in (own, own + auxiliary))
    return (judge(new) - judge(old)).tanh()


def baseline_detached(weights, own, auxiliary, judge, lr):
    without = judge(rl.sgd_step(weights, own, lr, second_order=False)).detach()
    return -torch.tanh(without - judge(rl.sgd_step(weights, own + auxiliary, lr)))


def weight_by_weight(weights, own, auxiliary, judge, lr):
    def after(loss):
        grads = {k: torch.autograd.grad(loss, w, create_graph=True)[0] for k, w in weights.items()}
        return judge({k: w - lr * grads[k] for k, w in weights.items()})

    return 2 * torch.sigmoid(2 * (after(own + auxiliary) - after(own))) - 1


RIGHT = {
    "td3_next_value": [stacked, in_numpy, selected],
    "meta_loss": [two_steps, baseline_detached, weight_by_weight],
}
INPUTS = {
    "td3_next_value": lambda d: {
        "action": d.real().tanh(),
        "noise": d.real(0.5),
        "limit": d.fraction(),
    },
    "meta_loss": lambda d: {
        "w": d.real(0.5),
        "b": d.real(0.5),
        "push": d.real(0.5),
        "lr": d.fraction() / 5,
    },
}
TESTED_IN = {"td3_next_value": None, "meta_loss": None}
