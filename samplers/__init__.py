"""MCMC, Langevin and SMC backends. They register through entry points, like any plug-in."""
