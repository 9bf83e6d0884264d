"""The drivers behind a wheel's `cc` and `c++`.

One starts for every job, so these modules import only each other and the standard library.
"""
