"""The closed network: with `network_allow`, a sandboxed child reaches only listed hosts.

The child has no route out. Its ways out are listening sockets, which the loop serves.
"""
