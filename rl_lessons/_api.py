"""Everything that `rl_lessons` exports, in one flat namespace."""

from . import agents, reference
from .agents._policy import Policy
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
from .blocks.language import completion_mask, masked_mean, token_log_probs
from .blocks.language_objectives import (
    clipped_token_loss,
    dpo_loss,
    group_advantages,
    kl_estimate,
    pass_at_k,
)
from .blocks.logspace import logsumexp, softmax
from .blocks.losses import contrastive_loss, l1_penalty
from .blocks.networks import mlp, orthogonal_init
from .blocks.normalization import RewardForwardFilter, RunningMeanStd
from .blocks.recorder import EpisodeRecorder
from .blocks.returns import discounted_returns, gae, lambda_returns, n_step_returns
from .blocks.routing import eval_mode, frozen, gather_parameters, tie_weights
from .blocks.squashed import SquashedNormal, TanhTransform, squashed_log_prob
from .blocks.targets import hard_update, soft_update
from .checking.auditing import AuditReport
from .checking.environments.checker import check_env
from .checking.environments.report import EnvReport
from .checking.probe_report import ProbeReport
from .checking.probing import probe
from .checking.report import Report
from .course.checks import assert_correct, audit, check
from .envs.collector import Collector, from_old_gym
from .envs.control import CartPole, Pendulum
from .envs.datasets.dataset import Dataset
from .envs.exact import Corridor, RandomWalk, Treadmill
from .envs.language import LanguageWorld
from .envs.language_model import TinyLanguageModel
from .envs.maze import Maze
from .envs.mdp import MDP
from .envs.random_policy import RandomPolicy
from .envs.spaces import Space
from .envs.to_gymnasium import to_gymnasium
from .envs.values import optimal_values, policy_values
from .envs.world import Rescaled, World
from .experiments.checkpoints import load, save
from .experiments.comparisons import Comparison, compare
from .experiments.hydra_runs import HydraRun, find_checkpoint, find_runs
from .experiments.logs import log_to_console
from .experiments.recording import log
from .experiments.retries import retry
from .experiments.run_folders import load_run
from .experiments.run_groups import compare_runs
from .experiments.runs import Run
from .experiments.statistics import iqm, probability_of_improvement
from .experiments.training import train

__all__ = [
    "MDP",
    "AuditReport",
    "CartPole",
    "ClippedNormal",
    "Collector",
    "Comparison",
    "Corridor",
    "Dataset",
    "EnvReport",
    "EpisodeRecorder",
    "EpisodeStore",
    "HydraRun",
    "LanguageWorld",
    "Maze",
    "NotEnoughData",
    "Pendulum",
    "Policy",
    "PrioritizedBuffer",
    "ProbeReport",
    "RandomPolicy",
    "RandomWalk",
    "ReplayBuffer",
    "Report",
    "Rescaled",
    "RewardForwardFilter",
    "Run",
    "RunningMeanStd",
    "SequenceBuffer",
    "ShapeError",
    "Space",
    "SquashedNormal",
    "TanhTransform",
    "TinyLanguageModel",
    "Treadmill",
    "World",
    "agents",
    "apply_gradients",
    "assert_correct",
    "audit",
    "center_rewards",
    "check",
    "check_env",
    "clip_grad_norm_",
    "clipped_token_loss",
    "compare",
    "compare_runs",
    "completion_mask",
    "contrastive_loss",
    "discounted_returns",
    "dpo_loss",
    "eval_mode",
    "find_checkpoint",
    "find_runs",
    "from_old_gym",
    "frozen",
    "gae",
    "gather_parameters",
    "gaussian_kl",
    "gaussian_log_prob",
    "grad_norm",
    "group_advantages",
    "hard_update",
    "hot_plug",
    "iqm",
    "kl_estimate",
    "l1_penalty",
    "lambda_returns",
    "load",
    "load_run",
    "log",
    "log_to_console",
    "logsumexp",
    "masked_mean",
    "mlp",
    "n_step_returns",
    "optimal_values",
    "orthogonal_init",
    "pass_at_k",
    "policy_values",
    "probability_of_improvement",
    "probe",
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
    "to_gymnasium",
    "to_numpy",
    "token_log_probs",
    "train",
]
