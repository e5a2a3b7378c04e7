"""Everything that `rl_lessons` exports, in one flat namespace."""

from . import reference
from .blocks.baselines import center_rewards, standardize
from .blocks.buffers.episodes import EpisodeStore
from .blocks.buffers.prioritized import PrioritizedBuffer
from .blocks.buffers.replay import ReplayBuffer, sample_mixed
from .blocks.buffers.sequence import SequenceBuffer
from .blocks.clipped import ClippedNormal
from .blocks.errors import NotEnoughData, ShapeError
from .blocks.gaussians import gaussian_kl, gaussian_log_prob
from .blocks.gradients import clip_grad_norm_, grad_norm
from .blocks.hotplug import apply_gradients, hot_plug, sgd_step
from .blocks.interop import set_seed_everywhere, to_numpy
from .blocks.logspace import logsumexp, softmax
from .blocks.losses import contrastive_loss, l1_penalty
from .blocks.networks import mlp, orthogonal_init
from .blocks.normalization import RewardForwardFilter, RunningMeanStd
from .blocks.recorder import EpisodeRecorder
from .blocks.returns import discounted_returns, gae, lambda_returns, n_step_returns
from .blocks.routing import eval_mode, frozen, gather_parameters, tie_weights
from .blocks.squashed import SquashedNormal, TanhTransform, squashed_log_prob
from .blocks.targets import hard_update, soft_update
from .envs.corridor import Corridor
from .envs.random_policy import RandomPolicy
from .exercises.checker import check
from .exercises.report import Report
from .experiments.checkpoints import load, save
from .experiments.hydra_runs import HydraRun, find_checkpoint, find_runs
from .experiments.retries import retry

__all__ = [
    "ClippedNormal",
    "Corridor",
    "EpisodeRecorder",
    "EpisodeStore",
    "HydraRun",
    "NotEnoughData",
    "PrioritizedBuffer",
    "RandomPolicy",
    "ReplayBuffer",
    "Report",
    "RewardForwardFilter",
    "RunningMeanStd",
    "SequenceBuffer",
    "ShapeError",
    "SquashedNormal",
    "TanhTransform",
    "apply_gradients",
    "center_rewards",
    "check",
    "clip_grad_norm_",
    "contrastive_loss",
    "discounted_returns",
    "eval_mode",
    "find_checkpoint",
    "find_runs",
    "frozen",
    "gae",
    "gather_parameters",
    "gaussian_kl",
    "gaussian_log_prob",
    "grad_norm",
    "hard_update",
    "hot_plug",
    "l1_penalty",
    "lambda_returns",
    "load",
    "logsumexp",
    "mlp",
    "n_step_returns",
    "orthogonal_init",
    "reference",
    "retry",
    "sample_mixed",
    "save",
    "set_seed_everywhere",
    "sgd_step",
    "soft_update",
    "softmax",
    "squashed_log_prob",
    "standardize",
    "tie_weights",
    "to_numpy",
]
