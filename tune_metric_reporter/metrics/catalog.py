"""All that is known about Ray's and RLlib's result keys, as data.

Every entry describes a training key, and holds equally under `evaluation/`.
"""

from typing import NamedTuple

EVALUATION = "evaluation/"
CONFIG = "config"
ITERATION = "training_iteration"
TOTAL_TIME = "time_total_s"

# The resolver lists here, as {name: key}, the names that it added to a result.
ALIASES = "metric_aliases"

# A short name never reaches into these groups: their keys end like training keys, but differ.
SEPARATE_GROUPS = ("evaluation", "replay_buffer")

# The groups that RLlib itself puts before a metric's name. A name that leaves out only these is
# still sure enough to stop a trial by, in a result that holds an RLLIB_KEY.
RLLIB_GROUPS = (
    r"(?:(?:env_runners|sampler_results|env_runner_results)/)?(?:custom_metrics/|hist_stats/)?",
    r"(?:learners|learner_results|info/learner)/(?:[^/]+/(?:learner_stats/|custom_metrics/)?)?",
    r"(?:info|counters|timers|perf|fault_tolerance)/",
)
RLLIB_KEY = (
    r"(?:env_runners|sampler_results|env_runner_results|learners|learner_results|info/learner)/.+"
    r"|episode_reward_mean|num_env_steps_sampled\w*"
)

# The new API stack counts a step again in every minibatch pass, so this is many times the old
# stack's count of the same name. Only its full path means it.
MINIBATCH_STEPS = r"(?:learners|learner_results)/.+/num_env_steps_trained(?:_lifetime)?"

# A restored Trainable reports these again, frozen, if its checkpoint's metrics hold them.
RESTORED_COUNTERS = ("timesteps_total", "episodes_total")

# What `<episodes>/` stands for in RENAMES: the places RLlib has kept episode statistics.
EPISODE_GROUPS = ("env_runners/", "", "sampler_results/", "env_runner_results/")

# Names that mean the same, the most trustworthy first. `{stat}` is mean, min or max, `{policy}`
# is one path segment, and `{name}` is the rest of a path.
RENAMES: tuple[tuple[str, ...], ...] = (
    ("<episodes>/episode_return_{stat}", "<episodes>/episode_reward_{stat}"),
    ("<episodes>/episode_len_{stat}",),
    (
        "num_env_steps_sampled_lifetime",
        "num_env_steps_sampled",
        "timesteps_total",
        "env_runners/num_env_steps_sampled_lifetime",
        "counters/num_env_steps_sampled",
        "info/num_env_steps_sampled",
    ),
    ("num_env_steps_sampled_this_iter", "env_runners/num_env_steps_sampled", "timesteps_this_iter"),
    ("num_env_steps_trained_lifetime", "num_env_steps_trained"),
    (
        "num_agent_steps_sampled_lifetime",
        "num_agent_steps_sampled",
        "agent_timesteps_total",
        "num_agent_steps_sampled_lifetime/default_agent",
        "env_runners/num_agent_steps_sampled_lifetime/default_agent",
    ),
    ("num_episodes_lifetime", "env_runners/num_episodes_lifetime", "episodes_total"),
    ("<episodes>/num_episodes", "<episodes>/episodes_this_iter"),
    (
        "num_env_steps_sampled_throughput_per_sec",
        "env_runners/num_env_steps_sampled_lifetime_throughput/throughput_since_last_reduce",
        "env_runners/num_env_steps_sampled_lifetime_throughput",
    ),
    (
        "<episodes>/module_episode_returns_{stat}/{name}",
        "<episodes>/module_episode_return_{stat}/{name}",
        "<episodes>/policy_reward_{stat}/{name}",
    ),
    (
        "<episodes>/agent_episode_returns_{stat}/{name}",
        "<episodes>/agent_episode_return_{stat}/{name}",
    ),
    ("<episodes>/hist_stats/{name}",),
    ("<episodes>/custom_metrics/{name}", "env_runners/{name}"),
    (
        "<episodes>/custom_metrics/{name}_mean",
        "env_runners/custom_metrics/{name}",
        "env_runners/{name}",
    ),
    (
        "learners/{policy}/{name}",
        "info/learner/{policy}/learner_stats/{name}",
        "info/learner/{policy}/{name}",
    ),
    ("learners/{policy}/mean_kl_loss", "info/learner/{policy}/learner_stats/kl"),
    ("learners/{policy}/curr_kl_coeff", "info/learner/{policy}/learner_stats/cur_kl_coeff"),
    (
        "learners/{policy}/default_optimizer_learning_rate",
        "learners/{policy}/default_optimizer_lr",
        "info/learner/{policy}/learner_stats/cur_lr",
    ),
)

# The table's headers are names too.
HEADERS = {
    "iter": ITERATION,
    "total time (s)": TOTAL_TIME,
    "ts": "num_env_steps_sampled_lifetime",
    "reward": "env_runners/episode_return_mean",
    "eval reward": "evaluation/env_runners/episode_return_mean",
}

# Tune's headers for two keys of its own. Too common as words to be names everywhere.
TUNE_HEADERS = {"mean_accuracy": "acc", "mean_loss": "loss"}

# Tune's key for a bare number that a trial reports.
UNNAMED = "_metric"

# Counts up from zero, so its share of a limit tells how far a trial has come.
COUNTER = (
    r"(?:.*/)?(?:training_iteration|time_total_s|\w+_(?:total|lifetime|since_restore)"
    r"|num_(?:env|agent)_steps_(?:sampled|trained)|(?:global_)?steps?|epochs?)"
)

POLICY_REWARD = r"(?:\w+/)?(?:module_episode_returns?|policy_reward)_mean/(?P<policy>.+)"


class Mirror(NamedTuple):
    """Keys that match `pattern` repeat the key `original`, a regular-expression template."""

    pattern: str
    original: str
    # Only in a result that also holds this key.
    beside: str | None = None
    # Only in a result that does not hold this key.
    unless: str | None = None
    # Only in a result with no agent or policy but the default one.
    single_agent: bool = False


# Applied in order, each to the outcome of those before it.
MIRRORS = (
    Mirror(r"(?:sampler_results|env_runner_results)/(.+)", r"\1"),
    Mirror(r"counters/([^/]+)", r"\1"),
    Mirror(r"info/(num_\w+)", r"\1"),
    Mirror(r"info/([^/]+)", r"\1", beside=r"counters/\1"),
    Mirror(
        r"((?:env_runners/)?)policy_reward_(mean|min|max)/default_policy",
        r"\1episode_return_\2",
        single_agent=True,
    ),
    Mirror(
        r"((?:env_runners/)?)hist_stats/policy_default_policy_reward",
        r"\1hist_stats/episode_reward",
        single_agent=True,
    ),
    Mirror(
        r"env_runners/(?:agent|module)_episode_returns?_mean/default_(?:agent|policy)",
        "env_runners/episode_return_mean",
        single_agent=True,
    ),
    Mirror(r"((?:env_runners/)?)episode_reward_(mean|min|max)", r"\1episode_return_\2"),
    Mirror(r"((?:env_runners/)?)episodes_this_iter", r"\1num_episodes"),
    Mirror(r"num_env_steps_sampled(?:_lifetime)?", "timesteps_total"),
    # Ray 2.23, which counts episodes at the top level, overcounts here after its first result.
    Mirror(
        r"env_runners/num_env_steps_sampled_lifetime",
        "timesteps_total",
        unless="num_episodes_lifetime",
    ),
    Mirror(r"num_agent_steps_sampled(?:_lifetime)?", "agent_timesteps_total"),
    Mirror(r"num_env_steps_trained_this_iter", "num_steps_trained_this_iter"),
    Mirror(r"num_env_steps_sampled_this_iter", "timesteps_this_iter"),
    # Last, because on Ray 2.23 these follow the count under `env_runners` and not the true one.
    Mirror(
        r"env_runners/num_(?:agent|module)_steps_sampled(_lifetime|)/default_(?:agent|policy)",
        r"env_runners/num_env_steps_sampled\1",
        single_agent=True,
    ),
)

# A key that shows a result to have several agents or policies.
OTHER_AGENT = (
    r"(?:\w+/)?(?:policy_reward_mean|(?:agent|module)_episode_returns?_mean"
    r"|num_(?:agent|module)_steps_sampled)/(?!default_(?:agent|policy)$).+"
)

# Tune adds these to every result.
BOOKKEEPING = frozenset(
    {
        "checkpoint_dir_name",
        "date",
        "done",
        "experiment_id",
        "experiment_tag",
        "hostname",
        "iterations_since_restore",
        "node_ip",
        "pid",
        "should_checkpoint",
        "time_since_restore",
        "time_this_iter_s",
        "timestamp",
        "timesteps_since_restore",
        "trial_id",
        "warmup_time",
    }
)

# Ray's TensorBoard logger leaves these out.
NOT_CHARTED = frozenset({"pid", "timestamp", TOTAL_TIME, ITERATION})

# RLlib's stopwatches. Two real evaluations never agree on them.
TIMINGS = (
    r"(?:.*/)?(?:timers|sampler_perf|connector_metrics)/.+",
    r"(?:env_runners|learners|learner_group|offline_eval_runners)/.*_timer",
    r"env_runners/(?:sample|time_between_sampling|episode_duration_sec_\w+)",
)

# About the machinery rather than the learning.
NOISE = (
    *TIMINGS,
    r"perf/(?:(?:cpu|ram|gpu|vram)_util_percent\d*)",
    r"(?:fault_tolerance|env_runner_group|learner_group|aggregator_actors|counters)/.+",
    r"(?:.*/)?(?:env_to_module|module_to_env|learner)_(?:connector|sum_episodes)\w*(?:/.+)?",
    r"(?:.*/)?num_(?:healthy_workers|recreated_workers|remote_worker_restarts|faulty_episodes)",
    r"(?:.*/)?(?:\w*num_outstanding_async_reqs|num_in_flight_async_\w*reqs|\w+_dropped_lifetime)",
    r"(?:.*/)?(?:weights_seq_no|num_weight_broadcasts|env_runner_state_server_\w+)",
    r"(?:.*/)?(?:mean_)?num_training_step_calls\w*",
    r"(?:.*/)?mean_num_(?:episode_lists|learner)_\w+",
    r"(?:env_runners|learners)/.*_throughput(?:/.+)?",
    r"num_\w+_throughput(?:_per_sec|/.+)?",
    r"callback_ok|_metric",
)

# RLlib's own measurements. Whatever else a result holds is the user's.
BUILT_IN = (
    r"(?:learners|learner_results|replay_buffer|off_policy_estimator|offline_eval_runners)/.+",
    r"info/(?:learner|learner_queue|replay_shard_\d+|timing_breakdown|exploration_infos)/.+",
    r"info/(?:num_\w+|last_target_update_ts|\w+_time_ms|\w+_throughput)",
    r"(?:\w+/)?episode_(?:reward|return|len)_(?:mean|min|max)",
    r"(?:\w+/)?(?:policy_reward|(?:agent|module)_episode_returns?)_(?:mean|min|max)/.+",
    r"(?:\w+/)?(?:hist_stats|episode_media)/.+",
    r"(?:\w+/)?num_(?:env_|agent_|module_)?steps_(?:sampled|trained)\w*(?:/.+)?",
    r"(?:\w+/)?(?:episodes_this_iter|episodes_timesteps_total|num_episodes_lifetime)",
    r"(?:env_runners|sampler_results|env_runner_results)/(?:num_episodes|agent_steps/.+)",
    r"(?:agent_)?timesteps_(?:total|this_iter)|episodes_total",
    ITERATION,
    TOTAL_TIME,
)

# Measured over finished episodes, so NaN there means that none finished.
EPISODE_STATISTICS = (
    r"(?:env_runners|sampler_results|env_runner_results|custom_metrics)/.+",
    r"episode_(?:reward|return|len)_(?:mean|min|max)",
    r"policy_reward_(?:mean|min|max)/.+",
)
