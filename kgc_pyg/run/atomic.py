from kgc_pyg.run.folder.atomic import replacing  # noqa: F401
