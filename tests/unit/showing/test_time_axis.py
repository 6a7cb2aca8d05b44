from debugger.showing.time_axis import Break, TimeAxis


def test_a_long_wait_takes_no_room():
    axis = TimeAxis([(3600, 3603), (0, 1), (0.5, 0.75)])
    assert (axis.seconds, axis.breaks) == (4, [Break(1, 3600)])
    assert [axis.percent(it) for it in (-1, 0.5, 1, 2000, 3601, 9999)] == [0, 12.5, 25, 25, 50, 100]


def test_the_moment_between_two_steps_is_no_wait():
    axis = TimeAxis([(0, 1), (1.125, 2)])
    assert (axis.seconds, axis.breaks) == (2, [])


def test_a_run_that_took_no_time_has_a_scale():
    assert TimeAxis([]).percent(5) == TimeAxis([(5, 5)]).percent(5) == 0
