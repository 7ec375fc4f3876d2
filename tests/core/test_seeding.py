from cnl_ray.core.seeding import rng_for, sample_stream


def test_a_short_stream_is_kept_whole_and_a_long_one_is_sampled_evenly():
    assert sample_stream(iter(range(5)), 5, rng_for(0)) == [0, 1, 2, 3, 4]
    sample = sample_stream(iter(range(10_000)), 500, rng_for(0))
    assert len(set(sample)) == 500
    assert 200 < sum(item < 5000 for item in sample) < 300
