from vouchgate.gate.breaker import Breaker


def test_a_failed_trial_starts_another_cooldown_and_an_old_ticket_frees_nothing():
    now = [0.0]
    breaker = Breaker(1, 30, lambda: now[0])
    old = breaker.admit()
    breaker.record(breaker.admit(), failed=True)
    now[0] = 29.9
    assert breaker.admit() is None
    now[0] = 30
    trial = breaker.admit()
    breaker.release(old)
    assert trial
    assert breaker.admit() is None
    breaker.record(trial, failed=True)
    now[0] = 59.9
    assert breaker.admit() is None
    now[0] = 60
    assert breaker.admit()
