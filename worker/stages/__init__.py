"""One function for each kind of job: it joins the store to the science."""
