"""The error channel between the simulated user and the belief tracker."""
