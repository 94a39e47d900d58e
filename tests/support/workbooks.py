"""Builds Excel workbooks in memory."""

import io

import openpyxl


def build_workbook(*sheets):
    """Each sheet is a list of rows. A cell is a value, or a tuple of a value and its number format."""
    workbook = openpyxl.Workbook()
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row_number, row in enumerate(rows, 1):
            for column, cell in enumerate(row, 1):
                if isinstance(cell, tuple):
                    sheet.cell(row_number, column, cell[0]).number_format = cell[1]
                else:
                    sheet.cell(row_number, column, cell)
    workbook.save(content := io.BytesIO())
    return content.getvalue()
