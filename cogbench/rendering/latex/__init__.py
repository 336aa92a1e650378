"""Tables for a paper: pdfLaTeX sets them within an article's page, with booktabs, array and longtable."""
