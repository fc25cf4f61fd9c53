"""A short round trip through random cities: python docs/examples/travelling_salesman.py"""

import argparse

import numpy as np

import muzero


def main(cities=40, simulations=10_000, seed=0):
    places = np.random.default_rng(seed).random((cities, 2))
    distance = np.linalg.norm(places[:, None] - places, axis=-1)
    by_distance = distance.argsort(1).tolist()

    def unvisited(tour):
        return (city for city in by_distance[tour[-1]] if city not in tour)

    def propose(tours):
        return [[(*tour, city) for city in unvisited(tour)] for tour in tours]

    def completed(tour):
        """Goes on to the nearest city each time."""
        while len(tour) < cities:
            tour = (*tour, next(unvisited(tour)))
        return tour

    def length(tour):
        return distance[tour, np.roll(tour, -1)].sum()

    shortest = [completed((0,))]

    def score(tours):
        whole = [completed(tour) for tour in tours]
        shortest[0] = min(*shortest, *whole, key=length)  # An estimate here is a real tour too.
        return [-length(tour) for tour in whole]

    search = muzero.StateSearch((0,), propose, score, lambda tour: len(tour) == cities, c=0.1)
    search.run(simulations)
    greedy, found = length(completed((0,))), length(shortest[0])
    print(f"Nearest city first: {greedy:.3f}. After {search.scored:,} scores: {found:.3f}.")
    print(*shortest[0])
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cities", type=int, default=40, help="at most 129")
    parser.add_argument("--simulations", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
