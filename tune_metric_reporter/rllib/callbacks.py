"""The RLlib callbacks class behind `episode_metrics`."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from ray.rllib.algorithms.callbacks import DefaultCallbacks
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.rllib.env.multi_agent_episode import MultiAgentEpisode
from ray.rllib.policy.sample_batch import DEFAULT_POLICY_ID

from . import support
from .figures import check_names
from .publisher import Publisher
from .runner.new_stack import NewStackWatcher, UnvectorizedWatcher
from .runner.old_stack import OldStackWatcher
from .runner.watcher import EnvWatcher
from .track import Track
from .transport import Route, make_route


def episode_metrics(**tracks: Track) -> type[DefaultCallbacks]:
    """A callbacks class, for `config.callbacks(...)`, that reports each track under its keyword.

    Each result gains `env_runners/custom_metrics/<name>_mean`, `_min`, `_max` and `_count` over
    the episodes that finished in its iteration. `env_runners/hist_stats/<name>` lists their values.

    >>> from ray.rllib.algorithms.ppo import PPOConfig
    >>> callbacks = episode_metrics(pole_angle=Track(lambda step: abs(step.observation[2])))
    >>> config = PPOConfig().environment("CartPole-v1").callbacks(callbacks)

    Raises:
        UnsupportedSetupError: Here or when the algorithm is built, if the figures could be wrong.
    """
    if not tracks:
        raise ValueError('episode_metrics() needs a track, such as collisions=Track("collisions").')
    for name, track in tracks.items():
        if not isinstance(track, Track):
            raise TypeError(f"episode_metrics({name}=...) takes a Track(...), not {track!r}.")
    check_names(tracks)
    support.check_ray_version()

    class EpisodeMetrics(_TrackCallbacks):
        _episode_tracks = tracks

    return EpisodeMetrics


class _TrackCallbacks(DefaultCallbacks):
    """RLlib makes one instance on the algorithm and one on each env runner.

    Users subclass this and mix it with their own, so it has no `__init__` for them to forget, its
    attribute names keep out of their way, and each hook calls the next class's.
    """

    _episode_tracks: ClassVar[Mapping[str, Track]]
    _episode_watcher: EnvWatcher | None = None
    _episode_route: Route | None = None
    _episode_publisher: Publisher | None = None
    _episode_steps_shared: ClassVar[bool]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # Passing every step on to RLlib's empty hook costs as much as reading a track.
        cls._episode_steps_shared = super().on_episode_step is not DefaultCallbacks.on_episode_step

    def on_algorithm_init(self, *, algorithm: Any, **kwargs: Any) -> None:
        support.check_config(algorithm.config)
        check_names(list(_track_names(algorithm.callbacks)))
        self._publisher_for(algorithm)  # Its route must be there before the first sample.
        super().on_algorithm_init(algorithm=algorithm, **kwargs)

    def on_environment_created(self, **kwargs: Any) -> None:
        runner = kwargs["env_runner"]
        if support.supports_new_stack() and isinstance(runner.env.unwrapped, MultiAgentEnv):
            # Now, because it must see the first reset.
            self._watcher_for(episode=None, env_runner=runner)
        super().on_environment_created(**kwargs)

    def on_sub_environment_created(self, *, sub_environment: Any, **kwargs: Any) -> None:
        support.check_old_stack_env(sub_environment)
        super().on_sub_environment_created(sub_environment=sub_environment, **kwargs)

    def on_episode_start(self, **kwargs: Any) -> None:
        self._watcher_for(**kwargs).start(kwargs["env_index"])
        super().on_episode_start(**kwargs)

    def on_episode_step(self, **kwargs: Any) -> None:
        if self._episode_watcher is None:
            raise RuntimeError(
                "episode_metrics() missed the start of an episode. A subclass that overrides"
                " on_episode_start must pass all its arguments on to super().on_episode_start."
            )
        self._episode_watcher.step(kwargs["env_index"], kwargs["episode"])
        if self._episode_steps_shared:
            super().on_episode_step(**kwargs)

    def on_episode_end(self, **kwargs: Any) -> None:
        if self._episode_watcher is not None:
            self._episode_watcher.end(kwargs["env_index"], kwargs["episode"])
        super().on_episode_end(**kwargs)

    def on_evaluate_end(self, **kwargs: Any) -> None:
        self._publisher_for(kwargs["algorithm"]).publish_evaluation(kwargs["evaluation_metrics"])
        super().on_evaluate_end(**kwargs)

    def on_train_result(self, **kwargs: Any) -> None:
        self._publisher_for(kwargs["algorithm"]).publish_iteration(kwargs["result"])
        super().on_train_result(**kwargs)

    def _watcher_for(
        self, *, episode: Any, base_env: Any = None, env_runner: Any = None, **_: Any
    ) -> EnvWatcher:
        env = env_runner.env if base_env is None else base_env
        # A runner replaces an env that has crashed.
        if self._episode_watcher is not None and self._episode_watcher.env is env:
            return self._episode_watcher
        tracks, logger = self._episode_tracks, env_runner.metrics if base_env is None else None
        route = self._episode_route = self._episode_route or make_route(tracks, logger)
        if base_env is not None:
            self._episode_watcher = OldStackWatcher(env, tracks, route)
        elif isinstance(env.unwrapped, MultiAgentEnv):
            self._episode_watcher = UnvectorizedWatcher(env, tracks, route)
        else:
            multi_agent = isinstance(episode, MultiAgentEpisode)
            self._episode_watcher = NewStackWatcher(env, tracks, route, multi_agent)
        return self._episode_watcher

    def _publisher_for(self, algorithm: Any) -> Publisher:
        if self._episode_publisher is None:
            config = algorithm.config
            policies = [str(policy) for policy in config.policies if policy != DEFAULT_POLICY_ID]
            logger = algorithm.metrics if support.uses_new_stack(config) else None
            self._episode_publisher = Publisher(self._episode_tracks, policies, logger)
        return self._episode_publisher


def _track_names(callbacks: Any) -> Iterator[str]:
    """Every track name in a callbacks object, a list of them, or `make_multi_callbacks`' bundle."""
    if isinstance(callbacks, _TrackCallbacks):
        yield from callbacks._episode_tracks
    members = callbacks if isinstance(callbacks, list) else getattr(callbacks, "_callback_list", ())
    for member in members:
        yield from _track_names(member)
