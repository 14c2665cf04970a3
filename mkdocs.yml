site_name: Ramiform
site_description: Branching anatomy from image to rooted tree, with search and honest classification.
strict: true
use_directory_urls: false  # so that the site also opens from a folder, without a server
hooks: [docs/site_hooks.py]
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: material
  font: false  # or each reader's browser would fetch fonts from elsewhere
  palette: {primary: teal, accent: teal}
  features: [content.code.copy, navigation.footer, navigation.sections]
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The same anchors as on GitHub, where these pages are read too.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - install.md
  - Tutorials:
      - Radiology: tutorials/radiology.md
      - Vascular biology: tutorials/vascular.md
      - Neuroscience: tutorials/neuroscience.md
  - Ways to use it: [workbench.md, commands.md, api.md]
  - Your data: [inputs.md, formats.md, image-formats.md]
  - From image to tree: [images.md, tracing.md, network.md]
  - Analysis: [study.md, designs.md, models.md, measures.md, compare.md, agreement.md]
  - Similar trees: [search.md, library.md, cluster.md]
  - Methods: [words.md, method.md, benchmarks.md]
  - Look-up: [reference.md, glossary.md, changelog.md]
  - Development: [contributing.md, architecture.md]
