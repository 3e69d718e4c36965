import logging

from raysearch.cli import terminal


def test_a_message_about_a_file_is_shown_once_and_can_leave_stdout_to_json(monkeypatch, capsys):
    logger = logging.getLogger("raysearch")
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(logger, name, getattr(logger, name))
    monkeypatch.setattr(terminal, "console", lambda: None)
    terminal.show_messages()
    terminal.keep_messages_off_stdout()
    for _ in range(2):
        logging.getLogger("raysearch.tables.files.grid").warning("Skipped a row.")
    assert capsys.readouterr() == ("", "warning: Skipped a row.\n")
    logger.setLevel(logging.NOTSET)  # also clears the levels that loggers have cached
