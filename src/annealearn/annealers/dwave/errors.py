"""What a QPU job raises. Importing these needs no Ocean."""


class QPUError(OSError):
    """The service failed or refused. What was measured is in the record, so a rerun resumes."""

    exit_code = 4


class BudgetError(ValueError):
    """The job needs more QPU time than the budget has left. None of it was submitted."""

    exit_code = 3
