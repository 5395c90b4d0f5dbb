"""Two OpenEnv servers for tests, each with room for two sessions: `counter` takes actions, and `adder` has MCP tools."""

from fastmcp import FastMCP
from openenv.core.env_server.http_server import create_fastapi_app
from openenv.core.env_server.interfaces import Environment
from openenv.core.env_server.mcp_environment import MCPEnvironment
from openenv.core.env_server.mcp_types import CallToolAction, CallToolObservation
from openenv.core.env_server.types import Action, Observation, State


class Move(Action):
    by: int


class Total(Observation):
    total: int
    seed: int


class Counter(Environment):
    """Each move earns a half, and the game ends at a total of 3."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def reset(self, seed=None, episode_id=None, **kwargs):
        self.total, self.seed = 0, seed
        return Total(total=0, seed=seed)

    def step(self, action, timeout_s=None, **kwargs):
        self.total += action.by
        return Total(total=self.total, seed=self.seed, reward=0.5, done=self.total >= 3)

    @property
    def state(self):
        return State()


class Adder(MCPEnvironment):
    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self):
        server = FastMCP("adder")

        @server.tool
        def add(a: int, b: int) -> int:
            """Adds two numbers."""
            return a + b

        super().__init__(server)

    def reset(self, seed=None, episode_id=None, **kwargs):
        return Observation()

    def _step_impl(self, action, timeout_s=None, **kwargs):
        return Observation()

    @property
    def state(self):
        return State()


counter = create_fastapi_app(Counter, Move, Total, max_concurrent_envs=2)
adder = create_fastapi_app(Adder, CallToolAction, CallToolObservation, max_concurrent_envs=2)
