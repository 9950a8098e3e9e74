"""Running a command on a Dask cluster. Nothing else imports Dask, and `paths` does not.

The whole command runs as one task, which hands each pass over the rows to the workers that hold them. So the client
holds nothing of any row, and Dask alone places the work and repeats what a lost worker took with it.
"""
