from frontend.console.modeling import grids, relevance, results, runs

within_project = [*runs.within_project, *results.within_project, *grids.within_project, *relevance.within_project]
