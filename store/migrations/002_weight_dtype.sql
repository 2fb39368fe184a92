-- A GEMM names the type of its weights, which used to be its dtype. The name sorts last, where json_insert puts it.
UPDATE cases SET problem = json_insert(problem, '$.weight_dtype', json_extract(problem, '$.dtype'))
WHERE kernel = 'gemm' AND json_valid(problem) AND json_type(problem, '$.out_dtype') IS NOT NULL
  AND json_type(problem, '$.dtype') IS NOT NULL;
