"""Private conda channels and wheel indexes. This is the only package that writes an index.

Each subpackage or module imports only from those above it:

    storage/        directories, S3 buckets and web servers, with compare-and-swap writes
    local_files     the packages and wheels to publish; `signatures` finds their signature files
    index/          `repodata.json`, the files derived from it, and the simple index
    dependencies/   which packages and wheels depend on which builds
    upload/         the upload APIs of hosted services
    promote         other channels as sources of a publish
    listing, yank/  `toolkit channel`
    publish/        `toolkit publish`
    build_output    the output directory of `toolkit build`
"""
