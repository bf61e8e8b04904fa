"""Pods come and go while replicas, the API server and the network fail, and a checker watches."""
