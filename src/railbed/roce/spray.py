"""Per-packet load balancing: the source port, which switches hash, changes with every packet."""

import random

SOURCE_PORTS = range(49152, 65536)
_POOL_SIZE = 64


class Entropy:
    """Goes round a pool of ports, and swaps out each one whose packet came back marked.

    That evens out what a hash alone leaves uneven. Without ECN every port is a fresh one.
    """

    def __init__(self, seed: int, *, steered: bool) -> None:
        self._random = random.Random(seed)
        self._pool = self._random.sample(SOURCE_PORTS, _POOL_SIZE) if steered else []
        self._turn = 0
        self.advance()

    def advance(self) -> None:
        self._turn += 1
        self.port = self._pool[self._turn % _POOL_SIZE] if self._pool else self._random.choice(SOURCE_PORTS)

    def avoid(self, port: int) -> None:
        if port in self._pool:
            self._pool[self._pool.index(port)] = self._random.choice(SOURCE_PORTS)
