"""All that is known about Ray's and RLlib's result keys, as data.

Every entry describes a training key, and holds equally under each of EVALUATION_GROUPS.
"""

from typing import NamedTuple

EVALUATION = "evaluation/"
# Ray 2.20 to 2.22 report under the second: instead on the new API stack, and as well on the old.
EVALUATION_GROUPS = (EVALUATION, "evaluation_results/")
CONFIG = "config"
ITERATION = "training_iteration"
TOTAL_TIME = "time_total_s"

# The resolver lists here, as {name: key}, the names that it added to a result.
ALIASES = "metric_aliases"

# A short name never reaches into these groups: their keys end like training keys, but differ.
SEPARATE_GROUPS = ("evaluation", "evaluation_results", "replay_buffer")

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
MINIBATCH_STEPS = r"(?:learners|learner_results)/.+/num_env_steps_trained.*"

# A restored Trainable reports these again, frozen, if its checkpoint's metrics hold them.
RESTORED_COUNTERS = ("timesteps_total", "episodes_total")

# Multi-agent runs on the new API stack report these counts only per agent, as `<group>/<agent>`.
# The group's own name stands for their sum, which is what the old stack reports.
SUMMED_GROUPS = frozenset(
    {"num_agent_steps_sampled_lifetime", "env_runners/num_agent_steps_sampled_lifetime"}
)

# What each `<...>/` stands for in RENAMES: the places where RLlib has kept a kind of metric.
PLACES = {
    "<episodes>/": ("env_runners/", "", "sampler_results/", "env_runner_results/"),
    "<learners>/": ("learners/", "learner_results/"),
    "<learner_stats>/": ("info/learner/{policy}/learner_stats/", "info/learner/{policy}/"),
}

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
        "info/num_steps_sampled",
    ),
    (
        "num_env_steps_sampled_this_iter",
        "env_runners/num_env_steps_sampled",
        "timesteps_this_iter",
        "env_runner_results/num_env_steps_sampled",
    ),
    ("num_env_steps_trained_lifetime", "num_env_steps_trained", "info/num_steps_trained"),
    (
        "num_agent_steps_sampled_lifetime",
        "num_agent_steps_sampled",
        "agent_timesteps_total",
        "num_agent_steps_sampled_lifetime/default_agent",
        "env_runners/num_agent_steps_sampled_lifetime/default_agent",
        "env_runners/num_agent_steps_sampled_lifetime",
    ),
    ("num_episodes_lifetime", "env_runners/num_episodes_lifetime", "episodes_total"),
    ("<episodes>/num_episodes", "<episodes>/episodes_this_iter"),
    (
        "num_env_steps_sampled_throughput_per_sec",
        "env_runners/num_env_steps_sampled_lifetime_throughput/throughput_since_last_reduce",
        "env_runners/num_env_steps_sampled_lifetime_throughput",
        "num_env_steps_sampled_lifetime_throughput",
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
    ("<episodes>/custom_metrics/{name}", "env_runners/{name}", "env_runner_results/{name}"),
    (
        "<episodes>/custom_metrics/{name}_mean",
        "env_runners/custom_metrics/{name}",
        "env_runners/{name}",
        "env_runner_results/{name}",
    ),
    (
        "<learners>/{policy}/{name}",
        "<learner_stats>/{name}",
    ),
    ("<learners>/{policy}/mean_kl_loss", "<learner_stats>/kl"),
    ("<learners>/{policy}/curr_kl_coeff", "<learner_stats>/cur_kl_coeff"),
    ("<learners>/{policy}/curr_entropy_coeff", "<learner_stats>/entropy_coeff"),
    (
        "<learners>/{policy}/default_optimizer_learning_rate",
        "<learners>/{policy}/default_optimizer_lr",
        "<learner_stats>/cur_lr",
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
    # Only in a result that names at most one of each of these: see MEMBERS.
    single: tuple[str, ...] = ()


# The keys that name a result's agents, the policies that act, and the policies that learn.
MEMBERS = {
    "agent": r"(?:\w+/)?(?:agent_episode_returns?_mean|num_agent_steps_\w+)/(.+)",
    "policy": (
        r"(?:\w+/)?(?:policy_reward_mean|module_episode_returns?_mean|num_module_steps_\w+)/(.+)"
    ),
    "learner": r"(?:learners|learner_results)/(?!__all_modules__/)([^/]+)/.+",
}
_ONE_POLICY = ("policy",)
_ONE_AGENT = ("agent", "policy")


# Applied in order, each to the outcome of those before it.
MIRRORS = (
    # Only the new API stack has these, and they are not the top-level counts of the same names.
    Mirror(r"env_runner_results/(num_(?:env|agent|module)_steps_.+)", r"env_runners/\1"),
    Mirror(r"(?:sampler_results|env_runner_results)/(.+)", r"\1"),
    Mirror(r"counters/([^/]+)", r"\1"),
    Mirror(r"info/num_steps_sampled", "timesteps_total"),
    Mirror(r"info/(num_\w+)", r"\1"),
    Mirror(r"info/([^/]+)", r"\1", beside=r"counters/\1"),
    Mirror(
        r"((?:env_runners/)?)policy_reward_(mean|min|max)/.+",
        r"\1episode_return_\2",
        single=_ONE_AGENT,
    ),
    Mirror(
        r"((?:env_runners/)?)hist_stats/policy_.+_reward",
        r"\1hist_stats/episode_reward",
        single=_ONE_AGENT,
    ),
    Mirror(
        r"env_runners/agent_episode_returns?_mean/.+",
        "env_runners/episode_return_mean",
        single=("agent",),
    ),
    # The new API stack adds up the returns of the agents that share a policy.
    Mirror(
        r"env_runners/module_episode_returns?_mean/.+",
        "env_runners/episode_return_mean",
        single=_ONE_POLICY,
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
    Mirror(r"num_env_steps_sampled_for_evaluation_this_iter", "evaluation/timesteps_this_iter"),
    Mirror(r"num_agent_steps_sampled_lifetime/.+", "timesteps_total", single=_ONE_AGENT),
    Mirror(r"env_runners/(num_env_steps_sampled_lifetime_throughput)", r"\1"),
    Mirror(
        r"(learners|learner_results)/[^/]+/"
        r"(total_loss|num_module_steps_trained(?:_lifetime)?|num_(?:non_)?trainable_parameters)",
        r"\1/__all_modules__/\2",
        single=("learner",),
    ),
    Mirror(
        r"replay_buffer/num_(?:agent|module)_(steps_\w+)/.+",
        r"replay_buffer/num_env_\1",
        single=_ONE_AGENT,
    ),
    Mirror(
        r"replay_buffer/(?:agent|module)_step_utilization/.+",
        "replay_buffer/env_step_utilization",
        single=_ONE_AGENT,
    ),
    Mirror(
        r"replay_buffer/num_(?:agent|module)_episodes/.+",
        "replay_buffer/num_episodes_stored",
        single=_ONE_AGENT,
    ),
    Mirror(
        r"replay_buffer/(num_|)(?:agent|module)_(episodes_\w+|resamples|actual_n_step)/.+",
        r"replay_buffer/\1\2",
        single=_ONE_AGENT,
    ),
    # Last, because on Ray 2.23 these follow the count under `env_runners` and not the true one.
    Mirror(
        r"env_runners/num_(?:agent|module)_steps_sampled(_lifetime|)/.+",
        r"env_runners/num_env_steps_sampled\1",
        single=_ONE_AGENT,
    ),
)

# The old API stack names no agents, but several that share a policy make these two counts differ.
# These keys then hold one agent's reward and not the episode's, even if both are 0 for now.
AGENT_AND_ENV_STEPS = ("agent_timesteps_total", "timesteps_total")
PER_AGENT_REWARD = r"(?:.*/)?(?:policy_reward_(?:mean|min|max)/.+|hist_stats/policy_.+_reward)"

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

# Where RLlib's env runners and learners log.
_COMPONENT = (
    r"(?:env_runners|env_runner_results|sampler_results|offline_eval_runners"
    r"|(?:learners|learner_results)/[^/]+)/"
)

# RLlib's stopwatches. Two real evaluations never agree on them.
TIMINGS = (
    rf"(?:{_COMPONENT})?(?:\w+_connector/)?(?:timers|sampler_perf|connector_metrics)/.+",
    rf"{_COMPONENT}(?:.*/)?(?:connector_pipeline|env_reset|env_step|rlmodule_inference"
    r"|offline_sampling|ray_get_episodes|learner_(?:connector|thread_\w+)|gpu_loader_\w+)_timer",
    r"(?:env_runners|env_runner_results)/(?:sample|time_between_sampling|episode_duration_sec_\w+)",
)

_RATES = (
    r"(?:.*/)?num_(?:env|agent|module)_steps_\w+_(?:throughput(?:_per_sec)?|per_second)",
    r".+_throughput/throughput_since_last_(?:reduce|restore)",
)

# About the machinery rather than the learning. Users log into the same groups, so these spell out
# RLlib's own names: `env_runners/goal_timer` is no noise.
NOISE = (
    *TIMINGS,
    r"perf/(?:(?:cpu|ram|gpu|vram)_util_percent\d*)",
    r"(?:fault_tolerance(?:_stats)?|env_runner_group|learner_group|aggregator_actors)/.+",
    r"counters/(?:num_\w+|last_\w+_ts)",
    rf"{_COMPONENT}(?:env_to_module|module_to_env|learner)_(?:connector|sum_episodes)\w*(?:/.+)?",
    r"(?:.*/)?num_(?:healthy_workers|recreated_workers|remote_worker_restarts|faulty_episodes)",
    r"(?:.*/)?(?:\w*num_outstanding_async_reqs|num_in_flight_async_\w*reqs)",
    r"(?:.*/)?(?:num_env_(?:runners|steps)|learner_\w+)_dropped\w*|num_metric_batches_dropped",
    r"(?:.*/)?(?:weights_seq_no|num_weight_broadcasts|env_runner_state_server_\w+)",
    r"(?:.*/)?(?:mean_)?num_training_step_calls\w*",
    r"(?:.*/)?mean_num_(?:episode_lists|learner)_\w+",
    *_RATES,
    r"callback_ok",
)

# RLlib's own measurements. Whatever else a result holds is the user's.
BUILT_IN = (
    r"(?:learners|learner_results|replay_buffer|off_policy_estimator|offline_eval_runners)/.+",
    r"info/(?:learner|learner_queue|replay_shard_\d+|timing_breakdown|exploration_infos)/.+",
    r"info/(?:num_\w+|last_target_update_ts|\w+_time_ms|\w+_throughput)",
    r"(?:info/)?opt_samples|info/(?:min|max)_exploration",
    r"(?:\w+/)?episode_(?:reward|return|len)_(?:mean|min|max)",
    r"(?:\w+/)?(?:policy_reward|(?:agent|module)_episode_returns?)_(?:mean|min|max)/.+",
    r"(?:\w+/)?(?:hist_stats|episode_media)/.+",
    r"(?:\w+/)?num_(?:env_|agent_|module_)?steps_(?:sampled|trained)\w*(?:/.+)?",
    r"(?:\w+/)?(?:episodes_this_iter|episodes_timesteps_total|num_episodes_lifetime)",
    r"(?:env_runners|sampler_results|env_runner_results)/(?:num_episodes|agent_steps/.+)",
    r"(?:\w+/)?dataset_num_iters_(?:trained|evaluated)(?:_lifetime)?",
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

# No training can make these NaN, so there it means that RLlib did not log them in this iteration.
CANNOT_DIVERGE = (
    *TIMINGS,
    *_RATES,
    r"learners/[^/]+/(?:num_\w+|last_target_update_ts|weights_seq_no)",
)

# The old API stack keeps an evaluation's step count among its counters until the next evaluation.
EVALUATION_COUNTER = r"(?:info|counters)/num_env_steps_sampled_for_evaluation_this_iter"
