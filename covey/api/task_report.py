"""The public result of task discovery, which can write its HTML page."""

from pathlib import Path

from covey._utils.validation import StrPath
from covey.report.pages import write_page
from covey.report.task_page import format_check_sentences, render_task_page
from covey.tables import check_output_path
from covey.tasks import discovery

__all__ = ["Discovery", "format_check_sentences"]


class Discovery(discovery.Discovery):
    __doc__ = discovery.Discovery.__doc__

    def report(self, path: StrPath, title: str = "") -> Path:
        """Write a self-contained HTML page of the tasks, with their metrics and main features.

        Parameters
        ----------
        path : str or path-like
            The output file, which is replaced atomically.
        title : str, optional
            The name of the table.

        Returns
        -------
        Path
            ``path``.
        """
        check_output_path(path, is_table=False)
        write_page(render_task_page(self, title), path)
        return Path(path)
