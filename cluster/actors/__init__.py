"""The Ray actors. Ray places, starts and ends them, and all other traffic goes over links."""
