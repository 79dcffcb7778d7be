import pytest
import torch

from sadlab.learning import Learner, learn


def test_learners_take_turns_and_each_moves_only_its_own_parameters():
    leader, follower, bystander = (torch.tensor(x, requires_grad=True) for x in (0.0, 0.0, 1.0))
    learn(
        [3.0],
        Learner(lambda goal: (bystander * leader - goal) ** 2, torch.optim.SGD([leader], 0.5)),
        Learner(lambda _: (follower - leader) ** 2, torch.optim.SGD([follower], 0.5)),
    )
    assert (leader.item(), follower.item(), bystander.grad) == (3, 3, None)


def test_the_schedule_advances_with_each_batch():
    weight = torch.tensor(0.0, requires_grad=True)
    optimizer = torch.optim.SGD([weight], 1.0)
    halving = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    learn(range(3), Learner(lambda _: -weight, optimizer, halving))
    assert weight.item() == pytest.approx(1.75)
